/* Recursive doubling: partners swap the whole vector, in the fewest stages. Beyond a power of two,
 * the first members pair up and one of each pair sits out. */
#include "runtime/coll/algorithms/patterns/pattern.h"

static int power_of_two_within(int size)
{
    return 1 << log2_down(size);
}

static void move_all(struct builder *builder, const struct subset *subset, enum move move, int peer)
{
    subset_move(builder, subset, move, peer, 0, subset_block_count(subset));
}

static void run(struct builder *builder, const struct subset *subset, enum collective collective)
{
    (void)collective;
    int players = power_of_two_within(subset->size), pairs = subset->size - players,
        me = subset->me;
    bool paired = me < 2 * pairs, sits_out = paired && me % 2 == 1;
    int player = paired ? me / 2 : me - pairs;

    if (paired)
        move_all(builder, subset, sits_out ? MOVE_PASS : MOVE_COMBINE, me ^ 1);
    builder_at(builder, builder->stage + (pairs > 0));
    for (int distance = 1; distance < players; distance *= 2, builder_next(builder)) {
        int other = player ^ distance, peer = other + MIN(other, pairs);
        if (sits_out)
            continue;
        move_all(builder, subset, MOVE_SEND, peer);
        /* Both put the lower one's value first, or they could differ in a NaN or a zero's sign. */
        move_all(builder, subset, other > player ? MOVE_COMBINE : MOVE_COMBINE_SWAPPED, peer);
    }
    if (paired)
        move_all(builder, subset, sits_out ? MOVE_TAKE : MOVE_SEND, me ^ 1);
    builder_at(builder, builder->stage + (pairs > 0));
}

static struct traffic estimate(const struct shape *shape, enum collective collective)
{
    (void)collective;
    int players = power_of_two_within(shape->size);
    struct traffic traffic = {.blocks = 1, .held = 2};
    for (int distance = 1; distance < players; distance *= 2)
        traffic_add(&traffic, shape, 1, 1, 1,
                    shape_crossing(shape, distance, players == shape->size));
    if (players < shape->size)
        traffic_add(&traffic, shape, 2, 1, 1, 0);
    return traffic;
}

const struct pattern doubling_pattern = {
    .serves = SERVES(ALLREDUCE),
    .all_cross = true,
    .run = run,
    .estimate = estimate,
};
