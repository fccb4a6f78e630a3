/* Each task gets an equal share of the step's cores: first those of its GPU's NUMA node, and then
 * the nearest that are left. Tasks without GPUs fill the NUMA nodes in turn. */
#include "launcher/binding/cpus.h"

#include <hwloc.h>

#include "launcher/binding/binding.h"
#include "topo/base/array.h"

#define NOBODY (-1)

/* A core, or where tasks must share cores, one of its threads. */
struct slot {
    int first_cpu, cpu_count;
    int numa;
    int owner;
};

struct claim {
    int numa;
    bool one_numa; /* all the task's GPUs are on it */
    int slots, near_slots;
};

struct sharing {
    const struct cpu_request *request;
    int slot_count;
    struct slot *slots;
    struct claim *claims;
};

static bool find_claims(struct sharing *sharing)
{
    const struct cpu_request *request = sharing->request;
    for (int task = 0; task < request->tasks; task++) {
        int count, gpu = binding_task_gpus(request->gpu_count, request->tasks, request->counts_gpus,
                                           task, &count);
        int middle = (2 * task + 1) * request->cpu_count / (2 * request->tasks);
        const int *numa = gpu < 0 ? &request->cpus[middle].numa : &request->gpu_numa[gpu];
        struct claim *claim = &sharing->claims[task];
        *claim = (struct claim){.numa = numa[0], .one_numa = true};
        for (int i = 1; i < count; i++)
            claim->one_numa &= numa[i] == claim->numa;
        if (claim->numa < 0)
            return false;
    }
    return true;
}

static void cut_slots(struct sharing *sharing, bool whole_cores)
{
    const struct cpu *cpus = sharing->request->cpus;
    sharing->slot_count = 0;
    for (int i = 0; i < sharing->request->cpu_count; i++)
        if (i && whole_cores && cpus[i].core == cpus[i - 1].core)
            sharing->slots[sharing->slot_count - 1].cpu_count++;
        else
            sharing->slots[sharing->slot_count++] = (struct slot){i, 1, cpus[i].numa, NOBODY};
}

static void take_near(struct sharing *sharing, int task, int share)
{
    struct claim *claim = &sharing->claims[task];
    int rivals = 1, unowned = 0;
    for (int other = task + 1; other < sharing->request->tasks; other++)
        rivals += sharing->claims[other].numa == claim->numa;
    for (int i = 0; i < sharing->slot_count; i++)
        unowned += sharing->slots[i].numa == claim->numa && sharing->slots[i].owner == NOBODY;
    int wanted = MIN(share, howmany(unowned, rivals));
    for (int i = 0; claim->slots < wanted; i++)
        if (sharing->slots[i].numa == claim->numa && sharing->slots[i].owner == NOBODY) {
            sharing->slots[i].owner = task;
            claim->slots++;
        }
    claim->near_slots = claim->slots;
}

/* The NUMA nodes of a socket are numbered in an aligned run, so the nearest differ in low bits. */
static void take_nearest(struct sharing *sharing, int task, int share)
{
    struct claim *claim = &sharing->claims[task];
    while (claim->slots < share) {
        int nearest = INT_MAX;
        for (int i = 0; i < sharing->slot_count; i++)
            if (sharing->slots[i].owner == NOBODY)
                nearest = MIN(nearest, sharing->slots[i].numa ^ claim->numa);
        for (int i = 0; i < sharing->slot_count && claim->slots < share; i++)
            if (sharing->slots[i].owner == NOBODY &&
                (sharing->slots[i].numa ^ claim->numa) == nearest) {
                sharing->slots[i].owner = task;
                claim->slots++;
            }
    }
}

static void share_slots(struct sharing *sharing)
{
    int tasks = sharing->request->tasks;
    cut_slots(sharing, true);
    /* An odd --cpus-per-task gives whole threads to each task, but not whole cores. */
    bool only_threads_divide =
        sharing->slot_count % tasks && sharing->request->cpu_count % tasks == 0;
    if (sharing->slot_count < tasks || only_threads_divide)
        cut_slots(sharing, false);
    for (int task = 0; task < tasks; task++)
        take_near(sharing, task, sharing->slot_count / tasks);
    for (int task = 0; task < tasks; task++)
        take_nearest(sharing, task, sharing->slot_count / tasks);
}

/* 0 if the task has CPUs on that NUMA node. */
static int numa_distance(const struct sharing *sharing, int task, int numa)
{
    for (int i = 0; i < sharing->slot_count; i++)
        if (sharing->slots[i].owner == task && sharing->slots[i].numa == numa)
            return 0;
    return numa < 0 ? INT_MAX : numa ^ sharing->claims[task].numa;
}

static json_t *list_near_hcas(const struct sharing *sharing, int task)
{
    const struct cpu_request *request = sharing->request;
    int distances[NODE_MAX_NICS], least = INT_MAX;
    json_t *hcas = json_array();
    for (int i = 0; i < request->hca_count; i++) {
        distances[i] = numa_distance(sharing, task, request->hca_numa[i]);
        least = MIN(least, distances[i]);
    }
    for (int i = 0; i < request->hca_count; i++)
        if (distances[i] == least)
            json_array_append_new(hcas, json_integer(i));
    return hcas;
}

static json_t *describe_task(const struct sharing *sharing, int task)
{
    const struct claim *claim = &sharing->claims[task];
    bool near = claim->near_slots > 0;
    char *list = NULL;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (!set)
        return NULL;
    /* With more tasks than CPUs nobody owns one, and a NUMA node's tasks share its CPUs. */
    for (int i = 0; i < sharing->slot_count; i++) {
        const struct slot *slot = &sharing->slots[i];
        if (claim->slots ? slot->owner != task : slot->numa != claim->numa)
            continue;
        for (int cpu = 0; cpu < slot->cpu_count; cpu++)
            hwloc_bitmap_set(set, sharing->request->cpus[slot->first_cpu + cpu].id);
        near |= !claim->slots;
    }
    if (!hwloc_bitmap_iszero(set))
        hwloc_bitmap_list_asprintf(&list, set);
    /* Without a GPU to be near, threads on several NUMA nodes do best with their own memory. */
    bool has_gpu = sharing->request->gpu_count > 0;
    bool memory = near && (has_gpu ? claim->one_numa : claim->near_slots == claim->slots) &&
                  !sharing->request->keep_memory;
    json_t *binding = json_pack("{s:s*, s:o*, s:o*}", "cpus", list, "memory",
                                memory ? json_integer(claim->numa) : NULL, "hcas",
                                has_gpu ? NULL : list_near_hcas(sharing, task));
    hwloc_bitmap_free(set);
    free(list);
    return binding;
}

json_t *cpus_share(const struct cpu_request *request)
{
    json_t *list = json_array();
    /* A lone task with several GPUs starts workers of its own, which need every CPU. */
    if (request->cpu_count < 1 || request->tasks < 1 || request->tasks > NODE_MAX_CPUS ||
        (request->tasks == 1 && request->gpu_count > 1))
        return list;
    struct sharing sharing = {.request = request,
                              .slots = calloc(request->cpu_count, sizeof(struct slot)),
                              .claims = calloc(request->tasks, sizeof(struct claim))};
    bool failed = !sharing.slots || !sharing.claims;
    if (!failed && find_claims(&sharing)) {
        share_slots(&sharing);
        for (int task = 0; task < request->tasks && !failed; task++)
            failed = json_array_append_new(list, describe_task(&sharing, task)) < 0;
    }
    free(sharing.slots);
    free(sharing.claims);
    if (failed)
        json_decref(list);
    return failed ? NULL : list;
}

/* Tasks of unequal work can lose by it, so the site's default does this only if policy says to. */
bool cpus_without_gpus(const struct plan *plan, const struct plan_host *host)
{
    const struct plan_request *request = &plan->request;
    const struct node *node = host->node;
    return plan->bind && (!request->by_default || request->policy->bind == CHOICE_YES) && node &&
           !node->gpu_count && !request->hosts[host - plan->hosts].granted_gpus &&
           host->tasks > 1 && node->cpu_count &&
           node->cpus[0].numa != node->cpus[node->cpu_count - 1].numa;
}

bool cpus_planned(const struct plan *plan, const struct plan_host *host)
{
    return host->node && !plan->request.keep_cpus &&
           (binding_orders_gpus(plan, host->node) || cpus_without_gpus(plan, host));
}

json_t *cpus_describe(const struct plan *plan, const struct plan_host *host)
{
    if (!cpus_planned(plan, host))
        return json_array();
    struct cpu_request request = {
        .cpus = host->node->cpus,
        .cpu_count = host->node->cpu_count,
        .gpu_count = host->binding->gpu_count,
        .hca_count = host->binding->hca_count,
        .tasks = host->tasks,
        .counts_gpus = plan->counts_gpus,
        .keep_memory = plan->request.keep_memory,
    };
    for (int i = 0; i < request.gpu_count; i++)
        request.gpu_numa[i] = host->node->gpus[host->binding->gpus[i]].numa;
    for (int i = 0; i < request.hca_count; i++)
        request.hca_numa[i] = host->node->nics[host->binding->hcas[i]].numa;
    return cpus_share(&request);
}
