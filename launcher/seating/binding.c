/* Each task gets an equal share of the step's cores: first those of its GPU's NUMA node, and then
 * the nearest that are left. */
#include "launcher/seating/binding.h"

#include <hwloc.h>

#include "launcher/seating/seating.h"
#include "topo/base/array.h"

#define NOBODY (-1)

/* A core, or where tasks must share cores, one of its threads. */
struct grain {
    int first_cpu, cpu_count;
    int numa;
    int owner;
};

struct claim {
    int numa;
    bool one_numa; /* all the task's GPUs are on it */
    int grains, near_grains;
};

struct binder {
    const struct plan *plan;
    const struct plan_host *host;
    int grain_count;
    struct grain *grains;
    struct claim *claims;
};

static bool find_claims(struct binder *binder)
{
    const struct plan_host *host = binder->host;
    for (int task = 0; task < host->tasks; task++) {
        int count, first = seating_task_gpus(binder->plan, host, task, &count);
        const int *gpus = &host->seating->gpus[first];
        struct claim *claim = &binder->claims[task];
        *claim = (struct claim){.numa = host->node->gpus[gpus[0]].numa, .one_numa = true};
        for (int i = 1; i < count; i++)
            claim->one_numa &= host->node->gpus[gpus[i]].numa == claim->numa;
        if (claim->numa < 0)
            return false;
    }
    return true;
}

static void cut_grains(struct binder *binder, bool whole_cores)
{
    const struct cpu *cpus = binder->host->node->cpus;
    binder->grain_count = 0;
    for (int i = 0; i < binder->host->node->cpu_count; i++)
        if (i && whole_cores && cpus[i].core == cpus[i - 1].core)
            binder->grains[binder->grain_count - 1].cpu_count++;
        else
            binder->grains[binder->grain_count++] = (struct grain){i, 1, cpus[i].numa, NOBODY};
}

static void take_near(struct binder *binder, int task, int share)
{
    struct claim *claim = &binder->claims[task];
    int rivals = 1, unowned = 0;
    for (int other = task + 1; other < binder->host->tasks; other++)
        rivals += binder->claims[other].numa == claim->numa;
    for (int i = 0; i < binder->grain_count; i++)
        unowned += binder->grains[i].numa == claim->numa && binder->grains[i].owner == NOBODY;
    int wanted = MIN(share, howmany(unowned, rivals));
    for (int i = 0; claim->grains < wanted; i++)
        if (binder->grains[i].numa == claim->numa && binder->grains[i].owner == NOBODY) {
            binder->grains[i].owner = task;
            claim->grains++;
        }
    claim->near_grains = claim->grains;
}

/* The NUMA nodes of a socket are numbered in an aligned run, so the nearest differ in low bits. */
static void take_nearest(struct binder *binder, int task, int share)
{
    struct claim *claim = &binder->claims[task];
    while (claim->grains < share) {
        int nearest = INT_MAX;
        for (int i = 0; i < binder->grain_count; i++)
            if (binder->grains[i].owner == NOBODY)
                nearest = MIN(nearest, binder->grains[i].numa ^ claim->numa);
        for (int i = 0; i < binder->grain_count && claim->grains < share; i++)
            if (binder->grains[i].owner == NOBODY &&
                (binder->grains[i].numa ^ claim->numa) == nearest) {
                binder->grains[i].owner = task;
                claim->grains++;
            }
    }
}

static void share_grains(struct binder *binder)
{
    int tasks = binder->host->tasks;
    cut_grains(binder, true);
    /* An odd --cpus-per-task gives whole threads to each task, but not whole cores. */
    bool only_threads_divide =
        binder->grain_count % tasks && binder->host->node->cpu_count % tasks == 0;
    if (binder->grain_count < tasks || only_threads_divide)
        cut_grains(binder, false);
    for (int task = 0; task < tasks; task++)
        take_near(binder, task, binder->grain_count / tasks);
    for (int task = 0; task < tasks; task++)
        take_nearest(binder, task, binder->grain_count / tasks);
}

static json_t *describe_task(const struct binder *binder, int task)
{
    const struct claim *claim = &binder->claims[task];
    bool near = claim->near_grains > 0;
    char *list = NULL;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (!set)
        return NULL;
    /* With more tasks than CPUs nobody owns one, and a NUMA node's tasks share its CPUs. */
    for (int i = 0; i < binder->grain_count; i++) {
        const struct grain *grain = &binder->grains[i];
        if (claim->grains ? grain->owner != task : grain->numa != claim->numa)
            continue;
        for (int cpu = 0; cpu < grain->cpu_count; cpu++)
            hwloc_bitmap_set(set, binder->host->node->cpus[grain->first_cpu + cpu].id);
        near |= !claim->grains;
    }
    if (!hwloc_bitmap_iszero(set))
        hwloc_bitmap_list_asprintf(&list, set);
    bool memory = near && claim->one_numa && !binder->plan->request.keep_memory;
    json_t *binding = json_pack("{s:s*, s:o*}", "cpus", list, "memory",
                                memory ? json_integer(claim->numa) : NULL);
    hwloc_bitmap_free(set);
    free(list);
    return binding;
}

/* A lone task with several GPUs starts workers of its own, which need every CPU. */
static bool binds(const struct plan *plan, const struct plan_host *host)
{
    const struct node *node = host->node;
    return node && node->cpu_count > 0 && seating_orders_gpus(plan, node) &&
           !plan->request.keep_cpus && host->tasks <= NODE_MAX_CPUS &&
           (host->tasks > 1 || node->gpu_count == 1);
}

json_t *binding_describe(const struct plan *plan, const struct plan_host *host)
{
    json_t *list = json_array();
    if (!binds(plan, host))
        return list;
    struct binder binder = {.plan = plan,
                            .host = host,
                            .grains = calloc(host->node->cpu_count, sizeof(struct grain)),
                            .claims = calloc(host->tasks, sizeof(struct claim))};
    bool failed = !binder.grains || !binder.claims;
    if (!failed && find_claims(&binder)) {
        share_grains(&binder);
        for (int task = 0; task < host->tasks && !failed; task++)
            failed = json_array_append_new(list, describe_task(&binder, task)) < 0;
    }
    free(binder.grains);
    free(binder.claims);
    if (failed)
        json_decref(list);
    return failed ? NULL : list;
}

json_t *binding_hca_list(const struct plan_host *host)
{
    char text[NODE_MAX_NICS * (NIC_NAME_SIZE + 16)];
    int used = 0;
    for (int i = 0; host->seating && i < host->seating->hca_count; i++) {
        const struct nic *nic = &host->node->nics[host->seating->hcas[i]];
        if (!nic_has_device_name(nic)) /* as in a vendor's node file */
            return json_null();
        /* The leading = asks for whole names: without it, mlx5_1 also matches mlx5_10. */
        used += snprintf(text + used, sizeof text - used, "%c%s:%d", i ? ',' : '=', nic->name,
                         MAX(nic->port, 1));
    }
    return used ? json_string(text) : json_null();
}
