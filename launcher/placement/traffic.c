#include "launcher/placement/traffic.h"

#include "launcher/placement/locate.h"
#include "topo/base/array.h"

#define EXPERT_FLOW_BUDGET 600000
#define LEAST_EXPERT_SAMPLES 4
#define GOLDEN_RATIO 2654435769U /* of 2^32; its multiples spread evenly */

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

static int rank_of_position(const struct traffic *traffic, int stage, int position)
{
    int stride = traffic->strides[AXIS_PP];
    if (position < stride)
        return stage * stride + position;
    return (position / stride * traffic->plan->shape.size[AXIS_PP] + stage) * stride +
           position % stride;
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
    return rank_of_position(traffic, traffic_index(traffic, AXIS_PP, rank),
                            rank_in_stage(traffic, rank) + steps);
}

static int expert_flows(const struct traffic *traffic, int rank, struct flow flows[MAX_FLOWS])
{
    int size = traffic->plan->shape.size[AXIS_EP], samples = traffic->expert_samples;
    int stage = traffic_index(traffic, AXIS_PP, rank), position = rank_in_stage(traffic, rank);
    int index = position % size, least_pairs = (size - 1) / samples, longer = (size - 1) % samples;
    /* Ranks sample different peers, so that near and far ones get their turns on every host. */
    int next = index + 1 + (int)((uint64_t)((uint32_t)rank * GOLDEN_RATIO) * least_pairs >> 32);
    for (int i = 0; i < samples; next += flows[i++].pairs) {
        int peer = position - index + (next < size ? next : next - size);
        flows[i] =
            (struct flow){rank_of_position(traffic, stage, peer), least_pairs + (i < longer)};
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
    bool last = traffic_index(traffic, axis, rank) == size - 1;
    flows[0] = (struct flow){rank + (last ? 1 - size : 1) * traffic->strides[axis], 1};
    return axis != AXIS_PP || !last;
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
        if (traffic->plan->shape.size[axis] > 1)
            cost += (double)axis_distance(traffic, axis) * traffic->plan->weights[axis] *
                    traffic_share(traffic, axis);
    return cost;
}
