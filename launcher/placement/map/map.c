/* No one search suits all traffic, so several compete. Leaving a host costs far more than a further
 * tier, which favours cutting the ranks into hosts first and placing those afterwards. Leaving an
 * NVLink domain costs more still, which favours following the fabric from the top. */
#include "launcher/placement/map/map.h"

#include "launcher/placement/map/mapping.h"
#include "topo/base/ints.h"

/* Some programs expect a host's ranks to be consecutive, so that is given up only for a gain. */
#define LEAST_GAIN 0.01

static double cost_of(const struct mapping *mapping)
{
    double cost = 0;
    for (int vertex = 0; vertex < mapping->graph->count; vertex++)
        FOR_EDGES (edge, mapping->graph, vertex)
            if (edge->to > vertex)
                cost +=
                    (double)edge->weight * mapping_distance(mapping->plan, mapping->host_of[vertex],
                                                            mapping->host_of[edge->to]);
    return cost;
}

static void adopt_if_cheaper(const struct mapping *best, const struct mapping *trial)
{
    if (cost_of(trial) < cost_of(best))
        memcpy(best->host_of, trial->host_of, best->graph->count * sizeof(int));
}

static bool hosts_are_even(const struct plan *plan)
{
    for (int i = 1; i < plan->host_count; i++)
        if (plan->hosts[i].tasks != plan->hosts[0].tasks)
            return false;
    return true;
}

/* Ranks that share a host stay together, and each such group looks for a better host. */
static int move_groups(const struct mapping *ranks)
{
    const struct plan *plan = ranks->plan;
    struct matrix graph = {0};
    int count = plan->host_count, *hosts = ints_create(2 * count, 0);
    int result = hosts ? matrix_contract(&graph, ranks->graph, ranks->host_of, count) : -1;
    if (result == 0 && plan->has_topology) {
        struct mapping best = {plan, ranks->tour, &graph, true, hosts};
        struct mapping trial = {plan, ranks->tour, &graph, true, hosts + count};
        for (int i = 0; i < count; i++)
            best.host_of[i] = trial.host_of[i] = i;
        if (hosts_are_even(plan) && (result = mapping_divide(&trial, false)) == 0)
            adopt_if_cheaper(&best, &trial);
        result = result < 0 ? -1 : mapping_swap(&best);
        for (int rank = 0; rank < plan->rank_count; rank++)
            ranks->host_of[rank] = best.host_of[ranks->host_of[rank]];
    }
    matrix_clear(&graph);
    free(hosts);
    return result;
}

/* Leaves its result in `best`. */
static int regroup(const struct mapping *best, const struct mapping *trial)
{
    if (mapping_divide(trial, true) < 0 || move_groups(trial) < 0)
        return -1;
    adopt_if_cheaper(best, trial);
    if (best->plan->has_topology) {
        if (mapping_divide(trial, false) < 0)
            return -1;
        adopt_if_cheaper(best, trial);
    }
    return mapping_swap(best) < 0 ? -1 : move_groups(best);
}

static int count_runs(const struct mapping *mapping)
{
    int runs = 1;
    for (int rank = 1; rank < mapping->graph->count; rank++)
        runs += mapping->host_of[rank] != mapping->host_of[rank - 1];
    return runs;
}

static int search(struct plan *plan, const struct mapping *best, int *room)
{
    struct mapping regrouped = *best, trial = *best;
    regrouped.host_of = room;
    trial.host_of = room + plan->rank_count;
    map_consecutive(plan, plan->order, trial.host_of);
    adopt_if_cheaper(best, &trial);
    if (move_groups(best) < 0)
        return -1;
    if (plan->rank_count == plan->host_count)
        return 0;
    memcpy(regrouped.host_of, best->host_of, plan->rank_count * sizeof(int));
    if (regroup(&regrouped, &trial) < 0)
        return -1;
    if (cost_of(&regrouped) >= (1 - LEAST_GAIN) * cost_of(best))
        return 0;
    if (plan->request.most_runs && count_runs(&regrouped) > plan->request.most_runs)
        plan_warn(plan, "ranks stay consecutive on each host, since %s", plan->request.runs_reason);
    else
        adopt_if_cheaper(best, &regrouped);
    return 0;
}

void map_consecutive(const struct plan *plan, const int *order, int *host_of)
{
    for (int slot = 0; slot < plan->host_count; slot++) {
        int host = order ? order[slot] : slot;
        for (int task = 0; task < plan->hosts[host].tasks; task++)
            *host_of++ = host;
    }
}

/* By their lowest ranks. `seen` is room for a number for each host. */
static void list_hosts(struct plan *plan, int *seen)
{
    memset(seen, 0, plan->host_count * sizeof *seen);
    for (int rank = 0, slot = 0; rank < plan->rank_count; rank++)
        if (!seen[plan->host_of[rank]]++)
            plan->order[slot++] = plan->host_of[rank];
}

int map_ranks(struct plan *plan)
{
    int *tour = ints_create(plan->host_count + 2 * plan->rank_count, 0), result = -1;
    plan->host_of = ints_create(plan->rank_count, 0);
    if (tour && plan->host_of) {
        struct mapping best = {plan, tour, &plan->traffic, false, plan->host_of};
        for (int i = 0; i < plan->host_count; i++)
            tour[plan->hosts[i].position] = i;
        map_consecutive(plan, NULL, best.host_of);
        plan->cost_before = cost_of(&best);
        result = plan->may_order ? search(plan, &best, tour + plan->host_count) : 0;
        plan->cost = cost_of(&best);
        plan->reordered = plan->cost < plan->cost_before;
        if (!plan->reordered)
            map_consecutive(plan, NULL, best.host_of);
        list_hosts(plan, tour);
    }
    free(tour);
    return result;
}
