#include "runtime/coll/algorithms/patterns/tree.h"

struct pass {
    struct builder *builder;
    const struct subset *subset;
    bool by_shares;
};

/* `lower` is the member at the edge's lower end. */
static void cross_edge(const struct pass *pass, const struct tree *tree,
                       const struct tree_edge *edge, int lower, enum move move)
{
    if (!pass->by_shares) {
        subset_move(pass->builder, pass->subset, move, edge->member, tree->first, tree->end);
        return;
    }
    for (int i = 0; i < edge->span; i++)
        subset_move_share(pass->builder, pass->subset, move, edge->member,
                          subset_shift(pass->subset, lower, i));
}

static void cross_level(const struct pass *pass, const struct tree *tree, int level,
                        enum move with_parent, enum move with_children)
{
    if (tree->has_parent && tree->parent.level == level)
        cross_edge(pass, tree, &tree->parent, pass->subset->me, with_parent);
    for (int i = 0; i < tree->child_count; i++)
        if (tree->children[i].level == level)
            cross_edge(pass, tree, &tree->children[i], tree->children[i].member, with_children);
}

void tree_run(struct builder *builder, const struct subset *subset, enum collective collective,
              const struct tree *trees, int count, int height)
{
    struct pass pass = {builder, subset, collective == GATHER || collective == SCATTER};
    if (collective != BROADCAST && collective != SCATTER)
        for (int level = 0; level < height; level++, builder_next(builder))
            for (int i = 0; i < count; i++)
                cross_level(&pass, &trees[i], level, MOVE_PASS,
                            pass.by_shares ? MOVE_TAKE : MOVE_COMBINE);
    if (collective != REDUCE && collective != GATHER)
        for (int level = height - 1; level >= 0; level--, builder_next(builder))
            for (int i = 0; i < count; i++)
                cross_level(&pass, &trees[i], level, MOVE_TAKE, MOVE_SEND);
}

struct traffic tree_estimate(const struct shape *shape, enum collective collective,
                             struct tree_load load)
{
    struct traffic traffic = {.sparse = true, .blocks = load.blocks};
    if (shape->size == 1)
        return traffic;
    bool both_ways = collective == ALLREDUCE;
    traffic.stages = both_ways ? 2 * load.height : load.height;
    traffic.held = collective == REDUCE ? load.blocks : 0;
    traffic.path = traffic.stages * load.per_stage;
    /* On the way back, an inner member also hears from its parent. */
    traffic.port = load.port + (both_ways && shape->size > 2);
    traffic.uplink = shape->leaves > 1 ? load.uplink + (both_ways && shape->leaves > 2) : 0;
    traffic.messages = traffic.port * load.blocks;
    return traffic;
}
