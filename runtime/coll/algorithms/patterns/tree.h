/* Moves blocks up and down trees of any shape. */
#ifndef RUNTIME_COLL_ALGORITHMS_PATTERNS_TREE_H
#define RUNTIME_COLL_ALGORITHMS_PATTERNS_TREE_H

#include "runtime/coll/algorithms/patterns/pattern.h"

#define TREE_MAX_CHILDREN 32

struct tree_edge {
    int member;
    int level; /* the stage in which data goes up it; on the way down the order is reversed */
    int span;  /* for GATHER and SCATTER: the members under it, which follow its lower end */
};

/* This rank's place in one tree, which carries the subset's blocks `first` to `end` - 1. */
struct tree {
    int first, end;
    bool has_parent;
    struct tree_edge parent;
    int child_count;
    struct tree_edge children[TREE_MAX_CHILDREN];
};

static inline struct tree tree_of_all_blocks(const struct subset *subset)
{
    return (struct tree){.end = subset_block_count(subset)};
}

static inline void tree_set_parent(struct tree *tree, struct tree_edge edge)
{
    tree->has_parent = true;
    tree->parent = edge;
}

static inline void tree_add_child(struct tree *tree, struct tree_edge edge)
{
    tree->children[tree->child_count++] = edge;
}

/* Runs `count` trees side by side, in `height` stages each way. */
void tree_run(struct builder *builder, const struct subset *subset, enum collective collective,
              const struct tree *trees, int count, int height);

/* What one pass, up or down, puts on the links of a tree that carries all blocks. */
struct tree_load {
    int height;
    double per_stage; /* into one member */
    double port;      /* into the busiest member over all stages */
    double uplink;
    int blocks;
};

struct traffic tree_estimate(const struct shape *shape, enum collective collective,
                             struct tree_load load);

#endif
