#include "launcher/binding/gpu_domains.h"

#include "launcher/binding/binding.h"
#include "topo/base/ints.h"

/* The bytes between a host's tasks, and from each to other hosts. */
struct local_traffic {
    double between[NODE_MAX_GPUS][NODE_MAX_GPUS];
    double away[NODE_MAX_GPUS];
};

static bool has_choice(const struct plan *plan, const struct plan_host *host)
{
    const struct node *node = host->node;
    return node && binding_orders_gpus(plan, node) && host->tasks == node->gpu_count &&
           node->domain_count > 1 && node->domain_count < node->gpu_count;
}

/* What two tasks gain by trading GPUs, less what may then be on another rail than its far end. */
static double gain_of_trade(const struct plan_host *host, const struct local_traffic *traffic,
                            int a, int b)
{
    const struct binding *binding = host->binding;
    const struct gpu *gpus = host->node->gpus;
    double gain = binding->rails[a] == binding->rails[b] ? 0 : -traffic->away[a] - traffic->away[b];
    for (int other = 0; other < host->tasks; other++) {
        int domain = gpus[binding->gpus[other]].domain;
        int side =
            (domain == gpus[binding->gpus[b]].domain) - (domain == gpus[binding->gpus[a]].domain);
        if (other != a && other != b)
            gain += side * (traffic->between[a][other] - traffic->between[b][other]);
    }
    return gain;
}

static void trade(int *items, int a, int b)
{
    int item = items[a];
    items[a] = items[b];
    items[b] = item;
}

static void improve_host(struct plan *plan, int index, const struct local_traffic *traffic)
{
    const struct plan_host *host = &plan->hosts[index];
    struct binding *binding = &plan->bindings[index];
    for (int round = 0, traded = 1; traded && round < host->tasks; round++) {
        traded = 0;
        for (int a = 0; a < host->tasks; a++)
            for (int b = a + 1; b < host->tasks; b++)
                if (gain_of_trade(host, traffic, a, b) > 0) {
                    trade(binding->gpus, a, b);
                    trade(binding->nics, a, b);
                    trade(binding->rails, a, b);
                    traded++;
                }
    }
}

/* `next` links each rank to the next one of its host. */
static void sum_traffic(const struct plan *plan, int index, const int *next, int *task_of,
                        struct local_traffic *traffic)
{
    const struct plan_host *host = &plan->hosts[index];
    for (int rank = host->first_rank, task = 0; rank >= 0; rank = next[rank])
        task_of[rank] = task++;
    memset(traffic->between, 0, host->tasks * sizeof *traffic->between);
    memset(traffic->away, 0, sizeof traffic->away);
    for (int rank = host->first_rank; rank >= 0; rank = next[rank])
        FOR_EDGES (edge, &plan->traffic, rank) {
            if (plan->host_of[edge->to] == index)
                traffic->between[task_of[rank]][task_of[edge->to]] = edge->weight;
            else
                traffic->away[task_of[rank]] += edge->weight;
        }
}

int gpu_domains_follow_traffic(struct plan *plan)
{
    struct local_traffic traffic;
    int *next = ints_create(2 * plan->rank_count + plan->host_count, -1);
    if (!next)
        return -1;
    int *task_of = next + plan->rank_count, *lowest = task_of + plan->rank_count;
    for (int rank = plan->rank_count; rank-- > 0;) {
        next[rank] = lowest[plan->host_of[rank]];
        lowest[plan->host_of[rank]] = rank;
    }
    /* Hosts that were alike have shared a binding. */
    for (int i = 0; i < plan->host_count; i++)
        plan->hosts[i].binding = plan->hosts[i].node ? &plan->bindings[i] : NULL;
    for (int i = 0; i < plan->host_count; i++)
        if (has_choice(plan, &plan->hosts[i])) {
            sum_traffic(plan, i, next, task_of, &traffic);
            improve_host(plan, i, &traffic);
        }
    free(next);
    return 0;
}
