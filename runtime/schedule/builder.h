/* Writes one rank's schedule. An algorithm says which block goes to whom; the builder tracks where
 * this rank's value of each block lives, and picks OUTPUT or scratch for what arrives.
 *
 * Within a stage, send a block before receiving it. Running out of memory is remembered, and
 * reported by builder_close(). */
#ifndef RUNTIME_SCHEDULE_BUILDER_H
#define RUNTIME_SCHEDULE_BUILDER_H

#include "runtime/schedule/schedule.h"

/* Ranks that run one pattern together, nearest neighbours side by side. Member i owns
 * blocks[first[i]] to blocks[first[i + 1] - 1]. */
struct team {
    int size;
    int me; /* -1 if this rank is no member */
    int root;
    int informed; /* a member that an all-gather need not send to, or -1 */
    int *ranks;
    int *first;
    int *blocks;
};

/* Teams that may be in use at the same time. */
enum team_slot {
    TEAM_HOST,
    TEAM_ACROSS,
    TEAM_LEAF,
    TEAM_SPINE,
    TEAM_SLOT_COUNT,
};

struct builder {
    const struct hierarchy *hierarchy;
    enum collective collective; /* never BARRIER or REDUCE_SCATTERV */
    int rank;
    int root;
    int blocks; /* of the vector, or the number of parts */
    int stage;
    rail_mask rails; /* for the sends that follow */
    bool failed;

    struct schedule *schedule;
    struct schedule pending; /* this stage's steps other than sends */
    struct value *values;
    int *free_from; /* scratch block -> the stage from which it may be written again */
    size_t scratch_capacity;
    int scratch_cursor;
    struct team teams[TEAM_SLOT_COUNT];
    int *team_memory;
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

/* An empty team. Add each member, followed by the blocks that it owns. */
struct team *builder_team(struct builder *builder, enum team_slot slot);
void team_add(const struct builder *builder, struct team *team, int rank);
void team_own(struct team *team, int block);

/* Gives the last member the `index`-th of `ways` equal runs of `count` blocks from `first`. */
void team_own_run(struct team *team, int first, int count, int index, int ways);

static inline int team_block_count(const struct team *team)
{
    return team->first[team->size];
}

/* Moves team->blocks[first] to team->blocks[end - 1] to or from member `peer`. */
void team_move(struct builder *builder, const struct team *team, enum move move, int peer,
               int first, int end);

/* Moves the blocks that member `owner` owns. */
static inline void team_move_share(struct builder *builder, const struct team *team, enum move move,
                                   int peer, int owner)
{
    team_move(builder, team, move, peer, team->first[owner], team->first[owner + 1]);
}

/* The member `offset` places on from `member`, around the team; |offset| is at most its size. */
static inline int team_shift(const struct team *team, int member, int offset)
{
    return (member + offset + team->size) % team->size;
}

/* The rails for one of `lanes` equal flows that leave a host: lane i keeps to rail i as far as that
 * loads all rails alike. */
rail_mask rails_of_lane(int lane, int lanes, int rail_count);

/* The same when each rank of this rank's host is a lane. */
rail_mask builder_own_rails(const struct builder *builder);

#endif
