/* Runs a program over a team's streams and board, with all its segments pipelined. */
#ifndef RUNTIME_COLL_EXECUTOR_EXECUTOR_H
#define RUNTIME_COLL_EXECUTOR_EXECUTOR_H

#include "runtime/coll/executor/node.h"
#include "runtime/transport/stream.h"

/* Of the data to and from reducers, which shares its streams with the requests. */
#define REDUCER_PHASE 1

/* How a rank reaches reducers. Once `space` is cancelled, transfers with them count as complete. */
struct reducer_run {
    struct tag_space *space;
    const struct signature *signature;
    int first;        /* the program's rank for reducer 0 */
    const int *ranks; /* theirs in that space */
    bool has_other_rails;
    char *backup; /* if not NULL, each segment of the input is copied here before it is written */
    size_t saved, received; /* bytes, so far */
};

struct run {
    const struct call *call;
    const struct signature *signature;
    const struct program *program;
    size_t segment;     /* in elements */
    double scale;       /* of whatever is read from the input */
    const int *members; /* the program's ranks in the team, or NULL if they are the same */
    rail_mask rails;    /* if not 0, replaces the steps' own */
    /* Each part of an uneven all-to-all travels with its count, even an empty one. */
    bool checks_counts;
    struct tag_space *space;
    uint8_t phase;                /* as in struct transfer */
    struct reducer_run *reducers; /* or NULL */
    struct board *board;          /* if the program has node stages */
};

/* Executors that are not in use, with their scratch. Start from {0}. */
struct executor_pool {
    struct executor *free;
    int count;
};

/* What `run` points to must last. NULL without memory. */
struct executor *executor_start(struct executor_pool *pool, const struct run *run);
enum advance executor_advance(struct executor *executor);

/* When it is done, or its tag space is cancelled and no longer held. */
void executor_end(struct executor_pool *pool, struct executor *executor);
void executor_pool_release(struct executor_pool *pool);

#endif
