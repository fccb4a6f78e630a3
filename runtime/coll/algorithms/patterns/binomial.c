/* The binomial tree. Half of its edges join neighbours, and one spans half the subset. */
#include "runtime/coll/algorithms/patterns/tree.h"

static void run(struct builder *builder, const struct subset *subset, enum collective collective)
{
    int me = subset_shift(subset, subset->me, -subset->root), height = log2_up(subset->size);
    struct tree tree = tree_of_all_blocks(subset);
    for (int level = 0; level < height && !tree.has_parent; level++) {
        int distance = 1 << level;
        if (me & distance)
            tree_set_parent(&tree, (struct tree_edge){subset_shift(subset, subset->me, -distance),
                                                      level, MIN(distance, subset->size - me)});
        else if (me + distance < subset->size)
            tree_add_child(&tree,
                           (struct tree_edge){subset_shift(subset, subset->me, distance), level,
                                              MIN(distance, subset->size - me - distance)});
    }
    tree_run(builder, subset, collective, &tree, 1, height);
}

static struct traffic estimate(const struct shape *shape, enum collective collective)
{
    int height = log2_up(shape->size);
    if (collective_is_vector(collective)) {
        struct traffic traffic =
            tree_estimate(shape, collective == ALLREDUCE ? BROADCAST : collective,
                          (struct tree_load){height, 1, height, log2_up(shape->leaves), 1});
        /* The root is the busiest member both ways, and has no parent. */
        if (collective == ALLREDUCE) {
            traffic.stages *= 2;
            traffic.path *= 2;
        }
        return traffic;
    }
    struct traffic traffic = {.held = shape->size / 2};
    for (int distance = 1; distance < shape->size; distance *= 2)
        traffic_add(&traffic, shape, 1, (double)MIN(distance, shape->size - distance) / shape->size,
                    1, shape_crossing(shape, 1, false));
    return traffic;
}

const struct pattern binomial_pattern = {
    .serves = SERVES_VECTORS | SERVES_ROOTED_SHARES,
    .run = run,
    .estimate = estimate,
};
