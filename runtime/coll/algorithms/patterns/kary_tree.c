/* Trees with k children a member. Every subtree is a run of neighbours, headed by its first, so
 * only the few edges near the root leave a leaf group. */
#include "runtime/coll/algorithms/patterns/tree.h"

enum {
    BINARY = 2,
    WIDE = 4
};

static int height_of(int size, int arity)
{
    int height = 0;
    for (; size > 1; size = divide_up(size - 1, arity))
        height++;
    return height;
}

static void run_tree(struct builder *builder, const struct subset *subset,
                     enum collective collective, int arity)
{
    int height = height_of(subset->size, arity), level = height - 1;
    int me = subset_shift(subset, subset->me, -subset->root), head = 0, end = subset->size;
    struct tree tree = tree_of_all_blocks(subset);
    while (head != me) {
        int span = divide_up(end - head - 1, arity);
        tree_set_parent(&tree,
                        (struct tree_edge){.member = subset_shift(subset, subset->root, head),
                                           .level = level--});
        head += 1 + (me - head - 1) / span * span;
        end = MIN(end, head + span);
    }
    for (int child = me + 1; child < end; child += divide_up(end - me - 1, arity))
        tree_add_child(&tree,
                       (struct tree_edge){.member = subset_shift(subset, subset->root, child),
                                          .level = level});
    tree_run(builder, subset, collective, &tree, 1, height);
}

static struct traffic estimate_tree(const struct shape *shape, enum collective collective,
                                    int arity)
{
    int children = MIN(arity, shape->size - 1);
    return tree_estimate(shape, collective,
                         (struct tree_load){.height = height_of(shape->size, arity),
                                            .per_stage = children,
                                            .port = children,
                                            .uplink = children,
                                            .blocks = 1});
}

static void run_binary(struct builder *builder, const struct subset *subset,
                       enum collective collective)
{
    run_tree(builder, subset, collective, BINARY);
}

static void run_wide(struct builder *builder, const struct subset *subset,
                     enum collective collective)
{
    run_tree(builder, subset, collective, WIDE);
}

static struct traffic estimate_binary(const struct shape *shape, enum collective collective)
{
    return estimate_tree(shape, collective, BINARY);
}

static struct traffic estimate_wide(const struct shape *shape, enum collective collective)
{
    return estimate_tree(shape, collective, WIDE);
}

const struct pattern binary_tree_pattern = {
    .serves = SERVES_VECTORS,
    .run = run_binary,
    .estimate = estimate_binary,
};

const struct pattern wide_tree_pattern = {
    .serves = SERVES_VECTORS,
    .run = run_wide,
    .estimate = estimate_wide,
};
