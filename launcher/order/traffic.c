#include "launcher/order/traffic.h"

#include "launcher/order/locate.h"
#include "topo/base/array.h"

#define EXPERT_FLOW_BUDGET 1500000
#define LEAST_EXPERT_SAMPLES 8

int traffic_init(struct traffic *traffic, const struct plan *plan, const int *order)
{
    *traffic = (struct traffic){.plan = plan, .order = order};
    traffic->first_rank = calloc(plan->host_count + 1, sizeof(int));
    if (!traffic->first_rank)
        return -1;
    for (int slot = 0; slot < plan->host_count; slot++)
        traffic->first_rank[slot + 1] = traffic->rank_count += traffic_host(traffic, slot)->width;
    int ranks = MAX(traffic->rank_count, 1);
    traffic->slot_of_rank = calloc(ranks, sizeof(int));
    if (!traffic->slot_of_rank)
        return -1;
    for (int slot = 0; slot < plan->host_count; slot++)
        for (int rank = traffic->first_rank[slot]; rank < traffic->first_rank[slot + 1]; rank++)
            traffic->slot_of_rank[rank] = slot;
    for (int axis = 0; axis < AXIS_EP; axis++)
        traffic->strides[axis] = shape_stride(&plan->shape, axis);
    int affordable = MIN(MAX_FLOWS, MAX(LEAST_EXPERT_SAMPLES, EXPERT_FLOW_BUDGET / ranks));
    traffic->expert_samples = MIN(plan->shape.size[AXIS_EP] - 1, affordable);
    return 0;
}

void traffic_clear(struct traffic *traffic)
{
    free(traffic->slot_of_rank);
    free(traffic->first_rank);
}

/* Experts are numbered within their pipeline stage. */
static int rank_in_stage(const struct traffic *traffic, int rank)
{
    int stride = traffic->strides[AXIS_PP], span = stride * traffic->plan->shape.size[AXIS_PP];
    return rank / span * stride + rank % stride;
}

int traffic_index(const struct traffic *traffic, enum axis axis, int rank)
{
    int position = axis == AXIS_EP ? rank_in_stage(traffic, rank) : rank / traffic->strides[axis];
    return position % traffic->plan->shape.size[axis];
}

int traffic_member(const struct traffic *traffic, enum axis axis, int rank, int index)
{
    int steps = index - traffic_index(traffic, axis, rank);
    if (axis != AXIS_EP)
        return rank + steps * traffic->strides[axis];
    int stride = traffic->strides[AXIS_PP], stages = traffic->plan->shape.size[AXIS_PP];
    int position = rank_in_stage(traffic, rank) + steps;
    return (position / stride * stages + rank / stride % stages) * stride + position % stride;
}

static int expert_flows(const struct traffic *traffic, int rank, struct flow flows[MAX_FLOWS])
{
    int64_t peers = traffic->plan->shape.size[AXIS_EP] - 1;
    int samples = traffic->expert_samples, index = traffic_index(traffic, AXIS_EP, rank);
    for (int i = 0, first = 0; i < samples; i++) {
        int end = (int)(peers * (i + 1) / samples);
        /* Ranks sample different peers, so that every pair of hosts gets its turn. */
        int peer = (int)((index + 1 + first + index % (end - first)) % (peers + 1));
        flows[i] = (struct flow){traffic_member(traffic, AXIS_EP, rank, peer), end - first};
        first = end;
    }
    return samples;
}

int traffic_flows(const struct traffic *traffic, enum axis axis, int rank,
                  struct flow flows[MAX_FLOWS])
{
    int size = traffic->plan->shape.size[axis];
    if (size < 2)
        return 0;
    if (axis == AXIS_EP)
        return expert_flows(traffic, rank, flows);
    int next = traffic_index(traffic, axis, rank) + 1;
    if (axis == AXIS_PP && next == size)
        return 0;
    flows[0] = (struct flow){traffic_member(traffic, axis, rank, next % size), 1};
    return 1;
}

double traffic_share(const struct traffic *traffic, enum axis axis)
{
    return axis == AXIS_EP ? 1.0 / MAX(traffic->plan->shape.size[axis] - 1, 1) : 1;
}

static int64_t axis_distance(const struct traffic *traffic, enum axis axis)
{
    struct flow flows[MAX_FLOWS];
    int64_t sum = 0;
    for (int rank = 0; rank < traffic->rank_count; rank++) {
        const struct plan_host *from = traffic_host(traffic, traffic->slot_of_rank[rank]);
        for (int i = traffic_flows(traffic, axis, rank, flows); i-- > 0;) {
            const struct plan_host *to = traffic_host(traffic, traffic->slot_of_rank[flows[i].to]);
            if (to != from)
                sum += (int64_t)flows[i].pairs * locate_distance(traffic->plan, from, to);
        }
    }
    return sum;
}

double traffic_cost(const struct traffic *traffic)
{
    double cost = 0;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        cost += (double)axis_distance(traffic, axis) * traffic->plan->weights[axis] *
                traffic_share(traffic, axis);
    return cost;
}
