/* Writes one rank's schedule. An algorithm says which block goes to whom; the builder tracks where
 * this rank's value of each block lives, and picks OUTPUT or scratch for what arrives.
 *
 * Within a stage, send a block before receiving it. Running out of memory is remembered, and
 * reported by builder_close(). */
#ifndef RUNTIME_COLL_ALGORITHMS_BUILDER_H
#define RUNTIME_COLL_ALGORITHMS_BUILDER_H

#include "runtime/coll/algorithms/schedule.h"

/* Ranks that run one pattern together, nearest neighbours side by side. Member i owns
 * blocks[first[i]] to blocks[first[i + 1] - 1]. */
struct subset {
    int size;
    int me; /* -1 if this rank is no member */
    int root;
    int informed; /* a member that an all-gather need not send to, or -1 */
    int *ranks;
    int *first;
    int *blocks;
};

/* Subsets that may be in use at the same time. */
enum subset_slot {
    SUBSET_HOST,
    SUBSET_ACROSS,
    SUBSET_LEAF,
    SUBSET_SPINE,
    SUBSET_SLOT_COUNT,
};

struct builder {
    const struct hierarchy *hierarchy;
    enum collective collective; /* never BARRIER or REDUCE_SCATTERV */
    int rank;
    int root;
    int blocks; /* of the vector, or the number of parts */
    int stage;
    rail_mask rails; /* for the sends that follow */
    enum {
        NOT_NODE_STAGES,
        NODE_SHARES,
        NODE_SAME_TO_ALL
    } marking; /* of each stage that is left from now on */
    bool failed;

    struct schedule *schedule;
    struct schedule pending; /* this stage's steps other than sends */
    struct value *values;
    int *free_from; /* scratch block -> the stage from which it may be written again */
    size_t scratch_capacity;
    int scratch_cursor;
    struct subset subsets[SUBSET_SLOT_COUNT];
    int *subset_memory;
};

/* The caller has filled in the fields down to `blocks`, and `schedule`. Returns 0 or -1. */
int builder_start(struct builder *builder);

/* Copies results that are not yet in OUTPUT, and frees the builder. Returns 0 or -1. */
int builder_close(struct builder *builder);

/* Moves on to `stage`, which is not before the current one. */
void builder_at(struct builder *builder, int stage);

static inline void builder_next(struct builder *builder)
{
    builder_at(builder, builder->stage + 1);
}

enum move {
    MOVE_SEND,            /* and keep the value */
    MOVE_PASS,            /* send it, and forget it */
    MOVE_TAKE,            /* value = peer's */
    MOVE_COMBINE,         /* value = value (op) peer's */
    MOVE_COMBINE_SWAPPED, /* value = peer's (op) value */
};

void builder_move(struct builder *builder, enum move move, int peer, int block);

/* A step of one block, for algorithms that manage their own places. */
void builder_emit(struct builder *builder, struct step step);

/* An empty subset. Add each member, followed by the blocks that it owns. */
struct subset *builder_subset(struct builder *builder, enum subset_slot slot);
void subset_add(const struct builder *builder, struct subset *subset, int rank);
void subset_own(struct subset *subset, int block);

/* Gives the last member the `index`-th of `ways` equal runs of `count` blocks from `first`. */
void subset_own_run(struct subset *subset, int first, int count, int index, int ways);

static inline int subset_block_count(const struct subset *subset)
{
    return subset->first[subset->size];
}

/* Moves subset->blocks[first] to subset->blocks[end - 1] to or from member `peer`. */
void subset_move(struct builder *builder, const struct subset *subset, enum move move, int peer,
                 int first, int end);

/* Moves the blocks that member `owner` owns. */
static inline void subset_move_share(struct builder *builder, const struct subset *subset,
                                     enum move move, int peer, int owner)
{
    subset_move(builder, subset, move, peer, subset->first[owner], subset->first[owner + 1]);
}

/* The member `offset` places on from `member`, around the subset; |offset| is at most its size. */
static inline int subset_shift(const struct subset *subset, int member, int offset)
{
    return (member + offset + subset->size) % subset->size;
}

/* The rails for one of `channels` equal flows that leave a host: channel i keeps to rail i as far
 * as that loads all rails alike. */
rail_mask rails_of_channel(int channel, int channels, int rail_count);

/* The same when each rank of this rank's host is a channel. */
rail_mask builder_own_rails(const struct builder *builder);

#endif
