/* A task is one operation in flight: it is posted, any thread advances it, and it completes. One
 * that the program waits for later is a request. Those are recycled, so that a steady state
 * allocates nothing. */
#ifndef RUNTIME_CORE_TASK_H
#define RUNTIME_CORE_TASK_H

#include "runtime/coll/runner.h"

enum task_kind {
    TASK_COLLECTIVE,
    TASK_MESSAGE,
    TASK_TURN,     /* holds up the team's later collectives until its maker completes it */
    TASK_FOLLOWED, /* a collective that a device runs: it gets a number, and its maker ends it */
    TASK_EXTERNAL, /* only its maker knows it */
};

struct ct_request {
    struct transfer transfer; /* of a message */
    ct_group *team;
    ct_request *next, **link;
    enum task_kind kind;
    bool started;
    _Atomic bool complete;
    ct_status status;
    int64_t start_time; /* if the team records */
    struct call call;
    const struct call *whole; /* what the ranks must agree on, if `call` is only a part of it */
    const struct rank_subset *subset;
    struct signature signature;
    size_t *tables;
    char token; /* stands for an empty message */
};

struct request_pool {
    pthread_mutex_t lock;
    ct_request *free;
};

static inline void task_init(ct_request *task, ct_group *team, enum task_kind kind)
{
    task->team = team;
    task->kind = kind;
    task->started = false;
    atomic_init(&task->complete, false);
    task->whole = NULL;
    task->subset = NULL;
}

/* NULL without memory. */
ct_request *request_create(ct_group *team, enum task_kind kind);
void request_recycle(ct_request *request);
void request_pool_release(struct request_pool *pool);

/* Copies `call` into the request, with its count tables, and fills in offsets that it lacks. */
int request_hold(ct_request *request, const struct call *call);

/* Of a request that holds tables. */
#define SPARE_WORDS_A_RANK 6
void *request_spare_room(const ct_request *request);

/* These need the lock. The task is its maker's again once it is complete. */
void task_post(ct_request *task);
void task_complete(ct_request *task, ct_status status);

/* Puts a collective ahead of its team's first turn, and of all that this holds up. */
void task_post_before_turns(ct_request *task);

/* Ends one of TASK_FOLLOWED that has started. */
void task_end_followed(ct_request *task, bool records);

#endif
