/* A pattern runs a collective among one subset, at whatever level that subset stands.
 *
 * REDUCE_SCATTER leaves each member with the blocks that it owns, and ALLGATHER starts from them;
 * GATHER and SCATTER move them to and from the subset's root. The others work on all its blocks. */
#ifndef RUNTIME_COLL_ALGORITHMS_PATTERNS_PATTERN_H
#define RUNTIME_COLL_ALGORITHMS_PATTERNS_PATTERN_H

#include "runtime/coll/algorithms/builder.h"
#include "topo/base/array.h"

#define SERVES(collective) (1U << (collective))
#define SERVES_VECTORS (SERVES(ALLREDUCE) | SERVES(REDUCE) | SERVES(BROADCAST))
#define SERVES_SHARES (SERVES(REDUCE_SCATTER) | SERVES(ALLGATHER))
#define SERVES_ROOTED_SHARES (SERVES(GATHER) | SERVES(SCATTER))

/* A subset as the cost model sees it. */
struct shape {
    int size;
    int leaves;
    int least_in_leaf, most_in_leaf;
    double uplink;                     /* a leaf's, as a multiple of one member's link */
    const struct hierarchy *hierarchy; /* if the members are its hosts */
};

/* What a pattern costs. Volumes are in units of all the subset's blocks, in the busier direction.
 */
struct traffic {
    int stages;
    bool sparse;     /* a tree or chain: only many segments in flight keep its links busy */
    bool steady;     /* each link carries one flow from start to end */
    int fan_in;      /* messages that meet at one reducer, or 0 */
    int blocks;      /* that it cuts a vector into */
    int held;        /* shares of members, or blocks of a vector, in scratch at once */
    double path;     /* the volumes of the stages' slowest links, one after another */
    double port;     /* through the busiest member */
    double uplink;   /* through the busiest uplink */
    double messages; /* through the busiest member */
};

struct pattern {
    unsigned serves;
    bool all_cross; /* run over all ranks, every rank of a host sends to other hosts */
    /* Called on members only. It takes exactly the stages that estimate() gives for its size. */
    void (*run)(struct builder *builder, const struct subset *subset, enum collective collective);
    struct traffic (*estimate)(const struct shape *shape, enum collective collective);
};

extern const struct pattern ring_pattern, binary_tree_pattern, wide_tree_pattern, binomial_pattern,
    double_tree_pattern, doubling_pattern, halving_pattern, direct_pattern, star_pattern,
    leaf_ring_pattern, leaf_halving_pattern, spare_direct_pattern, spare_leaf_pattern;

/* One stage of the ring's reduce-scatter, 1 to size - 1. It receives the share of
 * ring_share_due(). Step 0 moves nothing, and names the share that step 1 sends. */
void ring_reduce_scatter_step(struct builder *builder, const struct subset *subset, int step);

static inline int ring_share_due(int member, int size, int step)
{
    return (member - step - 1 + size) % size;
}

/* Peers that a rank deals with in one stage. It bounds how far ranks drift apart. */
#define DIRECT_WINDOW 64

static inline int divide_up(int count, int divisor)
{
    return (count + divisor - 1) / divisor;
}

static inline int log2_up(int count)
{
    return count <= 1 ? 0 : 32 - __builtin_clz((unsigned)count - 1);
}

static inline int log2_down(int count)
{
    return count <= 1 ? 0 : 31 - __builtin_clz((unsigned)count);
}

static inline bool is_power_of_two(int count)
{
    return (count & (count - 1)) == 0;
}

static inline struct shape shape_in_one_leaf(int size)
{
    return (struct shape){size, 1, size, size, 1, NULL};
}

/* How many members of a leaf send out of it when all send `distance` places on, or, if `paired`,
 * to the member whose index differs in that bit. */
static inline int shape_crossing(const struct shape *shape, int distance, bool paired)
{
    bool aligned =
        shape->least_in_leaf == shape->most_in_leaf && shape->most_in_leaf % (2 * distance) == 0;
    if (shape->leaves == 1 || (paired && aligned))
        return 0;
    return MIN(distance, shape->most_in_leaf);
}

/* Adds stages in each of which a member moves `volume`, and `crossing` members of a leaf do so
 * through its uplink. */
static inline void traffic_add(struct traffic *traffic, const struct shape *shape, int stages,
                               double volume, double messages, double crossing)
{
    traffic->stages += stages;
    traffic->path += stages * volume * MAX(1, crossing / shape->uplink);
    traffic->port += stages * volume;
    traffic->uplink += stages * volume * crossing;
    traffic->messages += stages * messages;
}

/* Adds a phase that works on `share` of the blocks. */
static inline void traffic_append(struct traffic *traffic, struct traffic phase, double share)
{
    traffic->stages += phase.stages;
    traffic->sparse |= phase.sparse;
    traffic->path += phase.path * share;
    traffic->port += phase.port * share;
    traffic->uplink += phase.uplink * share;
    traffic->messages += phase.messages;
}

#endif
