/* Recursive halving, and the doubling that undoes it. The distance doubles as the data halves, so
 * neighbours exchange the most. A power of two works in pairs, which stay inside aligned leaf
 * groups; any other size sends round the team instead, with the same stages and volume. */
#include "runtime/schedule/patterns/pattern.h"

static int member_at(const struct team *team, int offset)
{
    return is_power_of_two(team->size) ? team->me ^ abs(offset)
                                       : team_shift(team, team->me, offset);
}

/* Before halving at `distance`, a member holds the shares at multiples of it. The odd multiples go
 * ahead, where they are the even ones. */
static void move_odd(struct builder *builder, const struct team *team, enum move move, int distance)
{
    for (int offset = distance; offset < team->size; offset += 2 * distance)
        team_move_share(builder, team, move, member_at(team, distance), member_at(team, offset));
}

static void move_even(struct builder *builder, const struct team *team, enum move move,
                      int distance)
{
    for (int offset = 0; offset + distance < team->size; offset += 2 * distance)
        team_move_share(builder, team, move, member_at(team, -distance), member_at(team, offset));
}

static void run(struct builder *builder, const struct team *team, enum collective collective)
{
    if (collective != ALLGATHER)
        for (int distance = 1; distance < team->size; distance *= 2, builder_next(builder)) {
            move_odd(builder, team, MOVE_PASS, distance);
            move_even(builder, team, MOVE_COMBINE, distance);
        }
    if (collective != REDUCE_SCATTER)
        for (int distance = (1 << log2_up(team->size)) / 2; distance > 0;
             distance /= 2, builder_next(builder)) {
            move_even(builder, team, MOVE_SEND, distance);
            move_odd(builder, team, MOVE_TAKE, distance);
        }
}

static struct traffic estimate(const struct crowd *crowd, enum collective collective)
{
    int size = crowd->size;
    struct traffic traffic = {.blocks = size, .held = collective == REDUCE_SCATTER ? size : 0};
    for (int distance = 1; distance < size; distance *= 2)
        traffic_add(&traffic, crowd, collective == ALLREDUCE ? 2 : 1,
                    (double)divide_up(size - distance, 2 * distance) / size, 1,
                    crowd_crossing(crowd, distance, is_power_of_two(size)));
    return traffic;
}

const struct pattern halving_pattern = {
    .serves = SERVES(ALLREDUCE) | SERVES_SHARES,
    .all_cross = true,
    .run = run,
    .estimate = estimate,
};
