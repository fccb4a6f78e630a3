#include "launcher/seating/seating.h"

#include "launcher/seating/gpu_order.h"
#include "launcher/seating/rails.h"
#include "topo/base/array.h"

struct seater {
    struct plan *plan;
    struct nic_rails *found;
    struct gpu *gpus; /* room for a copy of one node's */
    struct nic *nics;
};

bool seating_orders_gpus(const struct plan *plan, const struct node *node)
{
    /* ROCm numbers GPUs in an order of its own, which the node does not record. */
    return plan->bind && !plan->request.keep_gpus && node->gpu_count > 0 && !node->gpus[0].amd;
}

int seating_task_gpus(const struct plan *plan, const struct plan_host *host, int task, int *count)
{
    int gpus = host->seating ? host->seating->gpu_count : 0;
    bool several = (host->tasks == 1 || plan->counts_gpus) && gpus > host->tasks;
    *count = several ? gpus / host->tasks : gpus > 0;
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
            strcmp(a->gpus[i].bus_id, b->gpus[i].bus_id) != 0)
            return false;
    for (int i = 0; i < a->nic_count; i++)
        if (a->nics[i].port != b->nics[i].port || strcmp(a->nics[i].name, b->nics[i].name) != 0 ||
            strcmp(a->nics[i].interface, b->nics[i].interface) != 0)
            return false;
    return true;
}

bool seating_alike(const struct plan_host *a, const struct plan_host *b)
{
    if (a->tasks != b->tasks || !a->node != !b->node)
        return false;
    return !a->node || (!memcmp(a->seating, b->seating, sizeof *a->seating) &&
                        (a->node == b->node || nodes_alike(a->node, b->node)));
}

/* NICs that lead to storage or management must not carry the job. Subnets alone cannot tell that
 * of an RDMA NIC, which needs no address. */
static bool off_the_rails(const struct nic *nic, const struct nic_rails *found, int index)
{
    return found->rails[index] < 0 && (found->cabled || !nic->rdma);
}

/* The node as the job may use it. The result is valid until the next call. */
static struct node pair_on_rails(struct seater *seater, int host)
{
    const struct nic_rails *found = &seater->found[host];
    struct node node = *seater->plan->hosts[host].node;
    bool on_rails = false, paired_off = false;
    for (int i = 0; i < node.nic_count; i++)
        on_rails |= found->rails[i] >= 0 && nic_usable(&node.nics[i]);
    if (!on_rails)
        return node;
    node.nics = memcpy(seater->nics, node.nics, node.nic_count * sizeof *node.nics);
    for (int i = 0; i < node.nic_count; i++)
        node.nics[i].excluded |= off_the_rails(&node.nics[i], found, i);
    for (int i = 0; i < node.gpu_count; i++)
        paired_off |= node.gpus[i].nic < 0 || node.nics[node.gpus[i].nic].excluded;
    if (paired_off) {
        node.gpus = memcpy(seater->gpus, node.gpus, node.gpu_count * sizeof *node.gpus);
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

/* Fills in a seating with the GPUs in their own order. */
static void describe_host(struct seater *seater, int host, struct seating *seating)
{
    const struct nic_rails *found = &seater->found[host];
    struct node node = pair_on_rails(seater, host);
    seating->gpu_count = node.gpu_count;
    for (int i = 0; i < node.gpu_count; i++) {
        int nic = node.gpus[i].nic;
        seating->gpus[i] = i;
        seating->nics[i] = nic;
        seating->rails[i] = seating->rails_before[i] = nic < 0 ? -1 : found->rails[nic];
    }
    for (int i = 0; i < node.nic_count; i++)
        if (node.nics[i].rdma && nic_usable(&node.nics[i]) &&
            (found->cabled || serves_gpus(&node, i)))
            seating->hcas[seating->hca_count++] = (uint8_t)i;
}

static bool same_rails(const struct seating *a, const struct seating *b)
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
        lead += same_rails(&plan->seatings[i], &plan->seatings[leader]) ? 1 : -1;
    }
    return leader;
}

/* Puts the HCAs of the GPUs first, in the GPUs' order. */
static void sort_hcas(struct seating *seating)
{
    uint8_t *hcas = seating->hcas;
    for (int position = 0, sorted = 0; position < seating->gpu_count; position++)
        for (int i = sorted; i < seating->hca_count; i++)
            if (hcas[i] == seating->nics[position]) {
                memmove(hcas + sorted + 1, hcas + sorted, i - sorted);
                hcas[sorted++] = (uint8_t)seating->nics[position];
            }
}

static void order_gpus(struct plan *plan, int host, int typical)
{
    const struct node *node = plan->hosts[host].node;
    struct seating *seating = &plan->seatings[host];
    const struct seating *model = &plan->seatings[typical];
    int nics[NODE_MAX_GPUS];
    if (!seating_orders_gpus(plan, node))
        return;
    if (host == typical || seating->gpu_count != model->gpu_count) {
        gpu_order(node, seating->rails_before, NULL, seating->gpus);
    } else {
        memcpy(seating->gpus, model->gpus, sizeof seating->gpus);
        if (!same_rails(seating, model) || !same_links(node, plan->hosts[typical].node))
            gpu_order(node, seating->rails_before, model->rails, seating->gpus);
    }
    memcpy(nics, seating->nics, sizeof nics);
    for (int i = 0; i < seating->gpu_count; i++) {
        seating->nics[i] = nics[seating->gpus[i]];
        seating->rails[i] = seating->rails_before[seating->gpus[i]];
    }
}

/* Each HCA takes the first free entry of the plan's for its rail, and adds one if there is none. */
static void take_rails(struct seater *seater, int host)
{
    struct plan *plan = seater->plan;
    struct seating *seating = &plan->seatings[host];
    const struct nic_rails *found = &seater->found[host];
    memset(seating->rail_nics, -1, sizeof seating->rail_nics);
    for (int i = 0; found->cabled && i < seating->hca_count; i++) {
        int nic = seating->hcas[i], rail = (int)found->rails[nic], entry = 0;
        while (entry < plan->rail_count &&
               (plan->rails[entry] != rail || seating->rail_nics[entry] >= 0))
            entry++;
        if (entry == MAX_RAILS || rail < 0)
            continue;
        plan->rails[entry] = rail;
        plan->rail_count = MAX(plan->rail_count, entry + 1);
        seating->rail_nics[entry] = nic;
    }
}

static void seat_host(struct seater *seater, int host, int typical)
{
    order_gpus(seater->plan, host, typical);
    sort_hcas(&seater->plan->seatings[host]);
    take_rails(seater, host);
    seater->plan->hosts[host].seating = &seater->plan->seatings[host];
}

static void seat_hosts(struct seater *seater)
{
    struct plan *plan = seater->plan;
    bool all_cabled = true;
    for (int i = 0; i < plan->host_count; i++) {
        if (plan->hosts[i].node)
            describe_host(seater, i, &plan->seatings[i]);
        all_cabled &= seater->found[i].cabled;
    }
    int typical = typical_host(plan);
    if (typical >= 0)
        seat_host(seater, typical, typical);
    for (int i = 0; i < plan->host_count; i++)
        if (plan->hosts[i].node && i != typical)
            seat_host(seater, i, typical);
    /* A host that the snapshot lacks would be left with no rail, so the runtime must find them. */
    if (!all_cabled && !plan->request.offline)
        plan->rail_count = 0;
}

int seating_assign(struct plan *plan)
{
    struct seater seater = {.plan = plan,
                            .found = rails_find(plan),
                            .gpus = calloc(NODE_MAX_GPUS, sizeof(struct gpu)),
                            .nics = calloc(NODE_MAX_NICS, sizeof(struct nic))};
    plan->seatings = calloc(plan->host_count, sizeof *plan->seatings);
    int result = seater.found && seater.gpus && seater.nics && plan->seatings ? 0 : -1;
    if (result == 0)
        seat_hosts(&seater);
    free(seater.found);
    free(seater.gpus);
    free(seater.nics);
    return result;
}
