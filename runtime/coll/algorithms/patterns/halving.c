/* Recursive halving, and the doubling that undoes it. The distance doubles as the data halves, so
 * neighbours exchange the most. A power of two works in pairs, which stay inside aligned leaf
 * groups; any other size sends round the subset instead, with the same stages and volume. */
#include "runtime/coll/algorithms/patterns/pattern.h"

static int member_at(const struct subset *subset, int offset)
{
    return is_power_of_two(subset->size) ? subset->me ^ abs(offset)
                                         : subset_shift(subset, subset->me, offset);
}

/* Before halving at `distance`, a member holds the shares at multiples of it. The odd multiples go
 * ahead, where they are the even ones. */
static void move_odd(struct builder *builder, const struct subset *subset, enum move move,
                     int distance)
{
    for (int offset = distance; offset < subset->size; offset += 2 * distance)
        subset_move_share(builder, subset, move, member_at(subset, distance),
                          member_at(subset, offset));
}

static void move_even(struct builder *builder, const struct subset *subset, enum move move,
                      int distance)
{
    for (int offset = 0; offset + distance < subset->size; offset += 2 * distance)
        subset_move_share(builder, subset, move, member_at(subset, -distance),
                          member_at(subset, offset));
}

static void run(struct builder *builder, const struct subset *subset, enum collective collective)
{
    if (collective != ALLGATHER)
        for (int distance = 1; distance < subset->size; distance *= 2, builder_next(builder)) {
            move_odd(builder, subset, MOVE_PASS, distance);
            move_even(builder, subset, MOVE_COMBINE, distance);
        }
    if (collective != REDUCE_SCATTER)
        for (int distance = (1 << log2_up(subset->size)) / 2; distance > 0;
             distance /= 2, builder_next(builder)) {
            move_even(builder, subset, MOVE_SEND, distance);
            move_odd(builder, subset, MOVE_TAKE, distance);
        }
}

static struct traffic estimate(const struct shape *shape, enum collective collective)
{
    int size = shape->size;
    struct traffic traffic = {.blocks = size, .held = collective == REDUCE_SCATTER ? size : 0};
    for (int distance = 1; distance < size; distance *= 2)
        traffic_add(&traffic, shape, collective == ALLREDUCE ? 2 : 1,
                    (double)divide_up(size - distance, 2 * distance) / size, 1,
                    shape_crossing(shape, distance, is_power_of_two(size)));
    return traffic;
}

const struct pattern halving_pattern = {
    .serves = SERVES(ALLREDUCE) | SERVES_SHARES,
    .all_cross = true,
    .run = run,
    .estimate = estimate,
};
