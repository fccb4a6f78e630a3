/* Reproducible reductions. The bits are those of one tree over rank numbers: at level k, the runs
 * of 2^k ranks that start at multiples of 2^k are combined in pairs, the lower run on the left, and
 * a run without a partner moves up as it is.
 *
 * Only who evaluates a node is free. Each block has a rank where it must end, and a run's value of
 * the block is held by the rank that the low bits of that number pick. So the data halves at each
 * level, and the heavy low levels stay inside hosts wherever their ranks are consecutive. */
#include "runtime/coll/algorithms/compose/compose.h"

struct handover {
    int peer;
    int block;
};

/* The rank that holds, for `target`, the run of 2^level ranks from `first`. */
static int holder_of(int first, int level, int target, int size)
{
    if (first + (1 << level) <= size)
        return first + (target & ((1 << level) - 1));
    for (int bit = (1 << level) / 2; bit > 0; bit /= 2)
        if ((target & bit) && first + bit < size)
            first += bit;
    return first;
}

/* Sends ordered by receiver and receives ordered by sender cannot wait for each other in a circle.
 */
static int compare_handovers(const void *left, const void *right)
{
    const struct handover *a = left, *b = right;
    return a->peer != b->peer ? a->peer - b->peer : a->block - b->block;
}

/* Returns how many blocks this rank still holds, which stay at the start of `held`. */
static int combine_level(struct builder *builder, struct handover *held, int count, int level,
                         bool to_root)
{
    int size = builder->hierarchy->size, bit = 1 << level, kept = 0;
    int partner = (builder->rank & ~(bit - 1)) ^ bit;
    bool on_the_right = builder->rank & bit;
    if (partner >= size)
        return count;
    for (int i = 0; i < count; i++)
        held[i].peer = holder_of(partner, level, to_root ? builder->root : held[i].block, size);
    qsort(held, count, sizeof *held, compare_handovers);
    for (int i = 0; i < count; i++) {
        struct handover next = held[i];
        bool ends_right = (to_root ? builder->root : next.block) & bit;
        if (ends_right != on_the_right) {
            builder_move(builder, MOVE_PASS, next.peer, next.block);
            continue;
        }
        builder_move(builder, on_the_right ? MOVE_COMBINE_SWAPPED : MOVE_COMBINE, next.peer,
                     next.block);
        held[kept++] = next;
    }
    return kept;
}

/* Leaves all blocks on the root, or else block r on rank r. */
static void combine(struct builder *builder, bool to_root)
{
    int count = builder->blocks, levels = log2_up(builder->hierarchy->size);
    struct handover *held = calloc(count, sizeof *held);
    if (!held) {
        builder->failed = true;
        return;
    }
    for (int block = 0; block < count; block++)
        held[block].block = block;
    for (int level = 0; level < levels; level++, builder_next(builder))
        count = combine_level(builder, held, count, level, to_root);
    free(held);
}

/* How many of the lowest levels stay inside hosts. */
static int inner_levels(const struct hierarchy *hierarchy)
{
    if (hierarchy->host_count == 1)
        return log2_up(hierarchy->size);
    return hierarchy->scattered ? 0 : log2_down(hierarchy->least_ranks);
}

static void build_by_shares(struct builder *builder, const struct pattern *pattern)
{
    builder->rails = builder_own_rails(builder);
    combine(builder, false);
    if (builder->collective == ALLREDUCE) {
        rail_run(builder, pattern, ALLGATHER);
    } else if (builder->collective == REDUCE) {
        flat_run(builder, &direct_pattern, GATHER);
    }
}

static struct profile estimate_by_shares(const struct pattern *pattern, enum collective collective,
                                         const struct hierarchy *hierarchy)
{
    int size = hierarchy->size, inner = inner_levels(hierarchy);
    struct shape hosts = shape_of_hosts(hierarchy);
    struct profile profile = {.blocks = size, .channels = hierarchy->least_ranks};
    profile.scratch_blocks = collective == ALLREDUCE ? 0 : size;
    for (int level = 0; level < log2_up(size); level++) {
        double volume = 1.0 / (2 << level);
        int distance = MAX(1, (1 << level) / hierarchy->most_ranks);
        if (level < inner)
            traffic_add(&profile.node, &hosts, 1, volume, 1, 0);
        else
            traffic_add(&profile.rail, &hosts, 1, volume * hierarchy->most_ranks, 1,
                        shape_crossing(&hosts, distance, !hierarchy->scattered));
    }
    if (collective == REDUCE_SCATTER)
        return profile;
    struct profile rest = collective == ALLREDUCE
                              ? rail_composition.estimate(pattern, ALLGATHER, hierarchy)
                              : flat_composition.estimate(&direct_pattern, GATHER, hierarchy);
    traffic_append(&profile.node, rest.node, 1);
    traffic_append(&profile.rail, rest.rail, 1);
    return profile;
}

static void build_whole(struct builder *builder, const struct pattern *pattern)
{
    (void)pattern;
    combine(builder, true);
    if (builder->collective == ALLREDUCE)
        leader_run(builder, &binomial_pattern, BROADCAST);
}

static struct profile estimate_whole(const struct pattern *pattern, enum collective collective,
                                     const struct hierarchy *hierarchy)
{
    (void)pattern;
    int inner = inner_levels(hierarchy);
    struct shape hosts = shape_of_hosts(hierarchy);
    struct profile profile = {.blocks = 1, .scratch_blocks = collective == REDUCE, .channels = 1};
    if (collective == ALLREDUCE)
        profile = leader_composition.estimate(&binomial_pattern, BROADCAST, hierarchy);
    traffic_add(&profile.node, &hosts, inner, 1, 1, 0);
    traffic_add(&profile.rail, &hosts, log2_up(hierarchy->size) - inner, 1, 1, 0);
    profile.node.sparse = profile.rail.sparse = true;
    return profile;
}

const struct composition pairwise_composition = {estimate_by_shares, build_by_shares};
const struct composition pairwise_tree_composition = {estimate_whole, build_whole};
