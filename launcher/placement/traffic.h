/* Who talks to whom under a shape, and what that costs with the hosts in a given order. */
#ifndef LAUNCHER_PLACEMENT_TRAFFIC_H
#define LAUNCHER_PLACEMENT_TRAFFIC_H

#include "launcher/plan.h"

#define MAX_FLOWS 256

/* The shape's ranks, laid over the hosts. A slot is a position in the order of hosts. */
struct traffic {
    const struct plan *plan;
    const int *order;
    int rank_count;
    int *slot_of_rank;
    int *first_rank; /* of each slot, and one more for the end */
    int strides[AXIS_COUNT];
    int expert_samples;
};

struct flow {
    int to;
    int pairs; /* a large all-to-all is sampled, and one flow then stands for several */
};

/* `order` NULL is Slurm's. Returns -1 without memory; traffic_clear() is due either way. */
int traffic_init(struct traffic *traffic, const struct plan *plan, const int *order);
void traffic_clear(struct traffic *traffic);

static inline const struct plan_host *traffic_host(const struct traffic *traffic, int slot)
{
    return &traffic->plan->hosts[traffic->order ? traffic->order[slot] : slot];
}

/* Where `rank` sends: on around its ring, to the next stage, or to its fellow experts. Returns the
 * number of flows. */
int traffic_flows(const struct traffic *traffic, enum axis axis, int rank,
                  struct flow flows[MAX_FLOWS]);

/* The part of a rank's traffic on `axis` that one pair carries. */
double traffic_share(const struct traffic *traffic, enum axis axis);

/* The rank's index in its group on `axis`, and the rank at another index of that group. */
int traffic_index(const struct traffic *traffic, enum axis axis, int rank);
int traffic_member(const struct traffic *traffic, enum axis axis, int rank, int index);

/* Weight times distance, summed over the flows. */
double traffic_cost(const struct traffic *traffic);

#endif
