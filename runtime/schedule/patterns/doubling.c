/* Recursive doubling: partners swap the whole vector, in the fewest stages. Beyond a power of two,
 * the first members pair up and one of each pair sits out. */
#include "runtime/schedule/patterns/pattern.h"

static int power_of_two_within(int size)
{
    return 1 << log2_down(size);
}

static void move_all(struct builder *builder, const struct team *team, enum move move, int peer)
{
    team_move(builder, team, move, peer, 0, team_block_count(team));
}

static void run(struct builder *builder, const struct team *team, enum collective collective)
{
    (void)collective;
    int players = power_of_two_within(team->size), pairs = team->size - players, me = team->me;
    bool paired = me < 2 * pairs, sits_out = paired && me % 2 == 1;
    int player = paired ? me / 2 : me - pairs;

    if (paired)
        move_all(builder, team, sits_out ? MOVE_PASS : MOVE_COMBINE, me ^ 1);
    builder_at(builder, builder->stage + (pairs > 0));
    for (int distance = 1; distance < players; distance *= 2, builder_next(builder)) {
        int other = player ^ distance, peer = other + MIN(other, pairs);
        if (sits_out)
            continue;
        move_all(builder, team, MOVE_SEND, peer);
        /* Both put the lower one's value first, or they could differ in a NaN or a zero's sign. */
        move_all(builder, team, other > player ? MOVE_COMBINE : MOVE_COMBINE_SWAPPED, peer);
    }
    if (paired)
        move_all(builder, team, sits_out ? MOVE_TAKE : MOVE_SEND, me ^ 1);
    builder_at(builder, builder->stage + (pairs > 0));
}

static struct traffic estimate(const struct crowd *crowd, enum collective collective)
{
    (void)collective;
    int players = power_of_two_within(crowd->size);
    struct traffic traffic = {.blocks = 1, .held = 2};
    for (int distance = 1; distance < players; distance *= 2)
        traffic_add(&traffic, crowd, 1, 1, 1,
                    crowd_crossing(crowd, distance, players == crowd->size));
    if (players < crowd->size)
        traffic_add(&traffic, crowd, 2, 1, 1, 0);
    return traffic;
}

const struct pattern doubling_pattern = {
    .serves = SERVES(ALLREDUCE),
    .all_cross = true,
    .run = run,
    .estimate = estimate,
};
