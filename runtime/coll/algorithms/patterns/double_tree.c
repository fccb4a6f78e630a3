/* Two binary trees, each with half the data. No member is inside both, so each sends and receives
 * as much as in a ring, in logarithmically many stages.
 *
 * Positions run from 1, in order: a position's height is its number of trailing zero bits, so odd
 * ones are leaves and low edges are short. The second tree is the first shifted by one. A root
 * stands outside, above both. */
#include "runtime/coll/algorithms/patterns/tree.h"

struct layout {
    const struct subset *subset;
    int count; /* positions */
    int base;  /* the member at position 1 of the first tree */
    int shift;
};

static int height_at(int position)
{
    return __builtin_ctz((unsigned)position);
}

static struct tree_edge edge_to(const struct layout *layout, int position, int level)
{
    int index = (position - 1 + layout->shift) % layout->count;
    return (struct tree_edge){.member = subset_shift(layout->subset, layout->base, index),
                              .level = level};
}

/* The nearest ancestor that exists; `position` is not the top. */
static int parent_of(int position, int count)
{
    do {
        int bit = position & -position;
        position = (position - bit) | (2 * bit);
    } while (position > count);
    return position;
}

static void place_member(const struct layout *layout, struct tree *tree, bool rooted)
{
    const struct subset *subset = layout->subset;
    int count = layout->count, top = 1 << log2_down(count);
    if (rooted && subset->me == subset->root) {
        tree_add_child(tree, edge_to(layout, top, height_at(top)));
        return;
    }
    int me = (subset_shift(subset, subset->me, -layout->base) - layout->shift + count) % count + 1;
    int height = height_at(me);
    if (me != top)
        tree_set_parent(tree, edge_to(layout, parent_of(me, count), height));
    else if (rooted)
        tree_set_parent(tree, (struct tree_edge){.member = subset->root, .level = height});
    if (height == 0)
        return;
    tree_add_child(tree, edge_to(layout, me - (1 << (height - 1)), height - 1));
    for (int level = height - 1; level >= 0; level--)
        if (me + (1 << level) <= count) {
            tree_add_child(tree, edge_to(layout, me + (1 << level), level));
            break;
        }
}

static int height_of(int size, bool rooted)
{
    return rooted ? log2_down(size - 1) + 1 : log2_down(size);
}

static void run(struct builder *builder, const struct subset *subset, enum collective collective)
{
    if (subset->size == 1)
        return;
    bool rooted = collective_has_root(collective);
    int blocks = subset_block_count(subset);
    struct tree trees[2] = {{.end = blocks / 2}, {.first = blocks / 2, .end = blocks}};
    for (int shift = 0; shift < 2; shift++) {
        struct layout layout = {subset, subset->size - rooted,
                                rooted ? subset_shift(subset, subset->root, 1) : 0, shift};
        place_member(&layout, &trees[shift], rooted);
    }
    tree_run(builder, subset, collective, trees, 2, height_of(subset->size, rooted));
}

static struct traffic estimate(const struct shape *shape, enum collective collective)
{
    /* Each boundary between leaf groups cuts about two edges of each tree. */
    return tree_estimate(
        shape, collective,
        (struct tree_load){.height = height_of(shape->size, collective_has_root(collective)),
                           .per_stage = 1,
                           .port = 1,
                           .uplink = 2,
                           .blocks = 2});
}

const struct pattern double_tree_pattern = {
    .serves = SERVES_VECTORS,
    .run = run,
    .estimate = estimate,
};
