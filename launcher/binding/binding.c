#include "launcher/binding/binding.h"

#include "launcher/binding/gpu_order.h"
#include "launcher/binding/rails.h"
#include "topo/base/array.h"

struct binder {
    struct plan *plan;
    struct nic_rails *found;
    struct gpu *gpus; /* room for a copy of one node's */
    struct nic *nics;
};

bool binding_orders_gpus(const struct plan *plan, const struct node *node)
{
    return plan->bind && !plan->request.keep_gpus && node->gpu_count > 0;
}

int binding_task_gpus(int gpus, int tasks, bool counts_gpus, int task, int *count)
{
    bool several = (tasks == 1 || counts_gpus) && gpus > tasks;
    *count = several ? gpus / tasks : gpus > 0;
    return gpus ? task * *count % gpus : -1;
}

static bool nodes_alike(const struct node *a, const struct node *b)
{
    if (a->cpu_count != b->cpu_count || a->gpu_count != b->gpu_count ||
        a->nic_count != b->nic_count ||
        (a->cpu_count && memcmp(a->cpus, b->cpus, a->cpu_count * sizeof *a->cpus) != 0))
        return false;
    for (int i = 0; i < a->gpu_count; i++)
        if (a->gpus[i].numa != b->gpus[i].numa || a->gpus[i].amd != b->gpus[i].amd ||
            a->gpus[i].minor != b->gpus[i].minor ||
            strcmp(a->gpus[i].bus_id, b->gpus[i].bus_id) != 0)
            return false;
    for (int i = 0; i < a->nic_count; i++)
        if (a->nics[i].port != b->nics[i].port || a->nics[i].numa != b->nics[i].numa ||
            strcmp(a->nics[i].name, b->nics[i].name) != 0 ||
            strcmp(a->nics[i].interface, b->nics[i].interface) != 0)
            return false;
    return true;
}

bool binding_alike(const struct plan_host *a, const struct plan_host *b)
{
    if (a->tasks != b->tasks || !a->node != !b->node)
        return false;
    return !a->node ||
           ((a->binding == b->binding || !memcmp(a->binding, b->binding, sizeof *a->binding)) &&
            (a->node == b->node || nodes_alike(a->node, b->node)));
}

/* NICs that lead to storage or management must not carry the job. Subnets alone cannot tell that
 * of an RDMA NIC, which needs no address. */
static bool off_the_rails(const struct nic *nic, const struct nic_rails *found, int index)
{
    return found->rails[index] < 0 && (found->cabled || !nic->rdma);
}

/* The node as the job may use it. The result is valid until the next call. */
static struct node pair_on_rails(struct binder *binder, int host)
{
    const struct nic_rails *found = &binder->found[host];
    struct node node = *binder->plan->hosts[host].node;
    bool on_rails = false, paired_off = false;
    for (int i = 0; i < node.nic_count; i++)
        on_rails |= found->rails[i] >= 0 && nic_usable(&node.nics[i]);
    if (!on_rails)
        return node;
    node.nics = memcpy(binder->nics, node.nics, node.nic_count * sizeof *node.nics);
    for (int i = 0; i < node.nic_count; i++)
        node.nics[i].excluded |= off_the_rails(&node.nics[i], found, i);
    for (int i = 0; i < node.gpu_count; i++)
        paired_off |= node.gpus[i].nic < 0 || node.nics[node.gpus[i].nic].excluded;
    if (paired_off) {
        node.gpus = memcpy(binder->gpus, node.gpus, node.gpu_count * sizeof *node.gpus);
        node_pair(&node);
    }
    return node;
}

/* Without cables to follow, a NIC serves the job if it is as good for some GPU as that GPU's own.
 */
static bool serves_gpus(const struct node *node, int index)
{
    const struct nic *nic = &node->nics[index];
    for (int i = 0; i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        if (gpu->nic >= 0 && gpu->nic_path[index] <= gpu->nic_path[gpu->nic] &&
            nic->layer == node->nics[gpu->nic].layer && nic->mbit >= node->nics[gpu->nic].mbit)
            return true;
    }
    return !node->gpu_count;
}

/* Fills in a binding with the GPUs in their own order. */
static void describe_host(struct binder *binder, int host, struct binding *binding)
{
    const struct nic_rails *found = &binder->found[host];
    struct node node = pair_on_rails(binder, host);
    binding->gpu_count = node.gpu_count;
    for (int i = 0; i < node.gpu_count; i++) {
        int nic = node.gpus[i].nic;
        binding->gpus[i] = i;
        binding->nics[i] = nic;
        binding->rails[i] = binding->rails_before[i] = nic < 0 ? -1 : found->rails[nic];
    }
    for (int i = 0; i < node.nic_count; i++)
        if (node.nics[i].rdma && nic_usable(&node.nics[i]) &&
            (found->cabled || serves_gpus(&node, i)))
            binding->hcas[binding->hca_count++] = (uint8_t)i;
}

static bool same_rails(const struct binding *a, const struct binding *b)
{
    return a->gpu_count == b->gpu_count &&
           !memcmp(a->rails_before, b->rails_before, a->gpu_count * sizeof *a->rails_before);
}

static bool same_links(const struct node *a, const struct node *b)
{
    for (int i = 0; a != b && i < a->gpu_count; i++)
        if (memcmp(a->gpus[i].links, b->gpus[i].links, a->gpu_count) != 0)
            return false;
    return true;
}

/* A host that is cabled as most are, by a majority vote; -1 if there are no nodes. */
static int typical_host(const struct plan *plan)
{
    int leader = -1, lead = 0;
    for (int i = 0; i < plan->host_count; i++) {
        if (!plan->hosts[i].node)
            continue;
        leader = lead ? leader : i;
        lead += same_rails(&plan->bindings[i], &plan->bindings[leader]) ? 1 : -1;
    }
    return leader;
}

/* Puts the HCAs of the GPUs first, in the GPUs' order. */
static void sort_hcas(struct binding *binding)
{
    uint8_t *hcas = binding->hcas;
    for (int position = 0, sorted = 0; position < binding->gpu_count; position++)
        for (int i = sorted; i < binding->hca_count; i++)
            if (hcas[i] == binding->nics[position]) {
                memmove(hcas + sorted + 1, hcas + sorted, i - sorted);
                hcas[sorted++] = (uint8_t)binding->nics[position];
            }
}

static void order_gpus(struct plan *plan, int host, int typical)
{
    const struct node *node = plan->hosts[host].node;
    struct binding *binding = &plan->bindings[host];
    const struct binding *model = &plan->bindings[typical];
    int nics[NODE_MAX_GPUS];
    if (!binding_orders_gpus(plan, node))
        return;
    if (host == typical || binding->gpu_count != model->gpu_count) {
        gpu_order(node, binding->rails_before, NULL, binding->gpus);
    } else {
        memcpy(binding->gpus, model->gpus, sizeof binding->gpus);
        if (!same_rails(binding, model) || !same_links(node, plan->hosts[typical].node))
            gpu_order(node, binding->rails_before, model->rails, binding->gpus);
    }
    memcpy(nics, binding->nics, sizeof nics);
    for (int i = 0; i < binding->gpu_count; i++) {
        binding->nics[i] = nics[binding->gpus[i]];
        binding->rails[i] = binding->rails_before[binding->gpus[i]];
    }
}

/* Each HCA takes the first free entry of the plan's for its rail, and adds one if there is none. */
static void take_rails(struct binder *binder, int host)
{
    struct plan *plan = binder->plan;
    struct binding *binding = &plan->bindings[host];
    const struct nic_rails *found = &binder->found[host];
    memset(binding->rail_nics, -1, sizeof binding->rail_nics);
    for (int i = 0; found->cabled && i < binding->hca_count; i++) {
        int nic = binding->hcas[i], rail = (int)found->rails[nic], entry = 0;
        while (entry < plan->rail_count &&
               (plan->rails[entry] != rail || binding->rail_nics[entry] >= 0))
            entry++;
        if (entry == MAX_RAILS || rail < 0)
            continue;
        plan->rails[entry] = rail;
        plan->rail_count = MAX(plan->rail_count, entry + 1);
        binding->rail_nics[entry] = nic;
    }
}

static void bind_host(struct binder *binder, int host, int typical)
{
    order_gpus(binder->plan, host, typical);
    sort_hcas(&binder->plan->bindings[host]);
    take_rails(binder, host);
    /* Most hosts are alike, and sharing one binding keeps it in the cache. */
    const struct binding *bindings = binder->plan->bindings;
    bool same = !memcmp(&bindings[host], &bindings[typical], sizeof *bindings);
    binder->plan->hosts[host].binding = &bindings[same ? typical : host];
}

static void bind_hosts(struct binder *binder)
{
    struct plan *plan = binder->plan;
    bool all_cabled = true;
    for (int i = 0; i < plan->host_count; i++) {
        if (plan->hosts[i].node)
            describe_host(binder, i, &plan->bindings[i]);
        all_cabled &= binder->found[i].cabled;
    }
    int typical = typical_host(plan);
    if (typical >= 0)
        bind_host(binder, typical, typical);
    for (int i = 0; i < plan->host_count; i++)
        if (plan->hosts[i].node && i != typical)
            bind_host(binder, i, typical);
    /* A host that the snapshot lacks would be left with no rail, so the runtime must find them. */
    if (!all_cabled && !plan->request.offline)
        plan->rail_count = 0;
    plan->rails_joined = all_cabled && rails_are_joined(plan->request.fabric);
}

int binding_assign(struct plan *plan)
{
    struct binder binder = {.plan = plan,
                            .found = rails_find(plan),
                            .gpus = calloc(NODE_MAX_GPUS, sizeof(struct gpu)),
                            .nics = calloc(NODE_MAX_NICS, sizeof(struct nic))};
    plan->bindings = calloc(plan->host_count, sizeof *plan->bindings);
    int result = binder.found && binder.gpus && binder.nics && plan->bindings ? 0 : -1;
    if (result == 0)
        bind_hosts(&binder);
    free(binder.found);
    free(binder.gpus);
    free(binder.nics);
    return result;
}

json_t *binding_hca_names(const struct plan_host *host)
{
    json_t *names = json_array();
    for (int i = 0; i < host->binding->hca_count; i++) {
        const struct nic *nic = &host->node->nics[host->binding->hcas[i]];
        json_array_append_new(
            names,
            json_pack("[o, i]", json_sprintf("%s:%d", nic->name, MAX(nic->port, 1)), nic->numa));
    }
    return names;
}

json_t *binding_hca_list(const struct plan_host *host)
{
    char text[NODE_MAX_NICS * (NIC_NAME_SIZE + 16)];
    int used = 0;
    for (int i = 0; host->binding && i < host->binding->hca_count; i++) {
        const struct nic *nic = &host->node->nics[host->binding->hcas[i]];
        if (!nic_has_device_name(nic)) /* as in a vendor's node file */
            return json_null();
        /* The leading = asks for whole names: without it, mlx5_1 also matches mlx5_10. */
        used += snprintf(text + used, sizeof text - used, "%c%s:%d", i ? ',' : '=', nic->name,
                         MAX(nic->port, 1));
    }
    return used ? json_string(text) : json_null();
}
