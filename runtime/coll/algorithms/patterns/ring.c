/* Each member talks only to the next, so every link and uplink carries one flow. With a root, the
 * ring is cut open into a chain. */
#include "runtime/coll/algorithms/patterns/tree.h"

void ring_reduce_scatter_step(struct builder *builder, const struct subset *subset, int step)
{
    subset_move_share(builder, subset, MOVE_PASS, subset_shift(subset, subset->me, 1),
                      ring_share_due(subset->me, subset->size, step - 1));
    subset_move_share(builder, subset, MOVE_COMBINE, subset_shift(subset, subset->me, -1),
                      ring_share_due(subset->me, subset->size, step));
}

static void allgather_step(struct builder *builder, const struct subset *subset, int step)
{
    subset_move_share(builder, subset, MOVE_SEND, subset_shift(subset, subset->me, 1),
                      subset_shift(subset, subset->me, 1 - step));
    subset_move_share(builder, subset, MOVE_TAKE, subset_shift(subset, subset->me, -1),
                      subset_shift(subset, subset->me, -step));
}

static void run_chain(struct builder *builder, const struct subset *subset,
                      enum collective collective)
{
    /* Data flows the same way round as in the ring, over the same connections. */
    int away = collective == BROADCAST ? 1 : -1;
    int depth = subset_shift(subset, 0, away * (subset->me - subset->root)),
        height = subset->size - 1;
    struct tree tree = tree_of_all_blocks(subset);
    if (depth > 0)
        tree_set_parent(&tree, (struct tree_edge){.member = subset_shift(subset, subset->me, -away),
                                                  .level = height - depth});
    if (depth < height)
        tree_add_child(&tree, (struct tree_edge){.member = subset_shift(subset, subset->me, away),
                                                 .level = height - depth - 1});
    tree_run(builder, subset, collective, &tree, 1, height);
}

static void run(struct builder *builder, const struct subset *subset, enum collective collective)
{
    if (collective_has_root(collective)) {
        run_chain(builder, subset, collective);
        return;
    }
    if (collective != ALLGATHER)
        for (int step = 1; step < subset->size; step++, builder_next(builder))
            ring_reduce_scatter_step(builder, subset, step);
    if (collective != REDUCE_SCATTER)
        for (int step = 1; step < subset->size; step++, builder_next(builder))
            allgather_step(builder, subset, step);
}

static struct traffic estimate(const struct shape *shape, enum collective collective)
{
    int steps = shape->size - 1;
    struct traffic traffic = {.blocks = shape->size, .held = collective == REDUCE_SCATTER ? 2 : 0};
    if (collective_has_root(collective))
        traffic = tree_estimate(shape, collective, (struct tree_load){steps, 1, 1, 1, 1});
    else
        traffic_add(&traffic, shape, collective == ALLREDUCE ? 2 * steps : steps, 1.0 / shape->size,
                    1, shape_crossing(shape, 1, false));
    traffic.steady = true;
    return traffic;
}

const struct pattern ring_pattern = {
    .serves = SERVES_VECTORS | SERVES_SHARES,
    .run = run,
    .estimate = estimate,
};
