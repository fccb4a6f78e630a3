/* Whether a team still works and, if not, why. The first failure gives the reason. Thread-safe. */
#ifndef RUNTIME_MEMBERSHIP_HEALTH_H
#define RUNTIME_MEMBERSHIP_HEALTH_H

#include <pthread.h>
#include <stdatomic.h>

#include "colltopo.h"
#include "runtime/membership/members.h"
#include "runtime/membership/signature.h"

#define HISTORY_LENGTH 32
#define NO_CUTOFF UINT64_MAX

/* Wakes the threads that must act on any team's failure. */
struct alarm {
    _Atomic unsigned count;
    int monitor_event, progress_event;
};

struct failure {
    ct_status status;
    int culprit; /* may be -1 */
    /* Collectives from this number on cannot finish. Earlier ones were made alike by all, and go
     * on. With 0, all operations end. */
    uint64_t cutoff;
    struct error reason; /* shown on every rank, so it names ranks, never "this rank" */
    bool silent;         /* the culprit has been so for the whole limit */
};

struct health {
    const struct members *members;
    struct alarm *alarm;
    _Atomic uint64_t cutoff; /* the lowest of any failure so far */
    _Atomic ct_status status;
    _Atomic bool reported; /* an operation of this rank has failed */
    int culprit;           /* these three are constant once `status` is set */
    struct error reason;
    bool silent;

    pthread_mutex_t lock;
    _Atomic int64_t suspected_until; /* 0 if there is no suspicion */
    struct failure suspicion;

    /* The collectives that this rank has entered and finished, and the latest signatures. */
    _Atomic uint64_t entered, finished;
    _Atomic uint64_t history[HISTORY_LENGTH][sizeof(struct signature) / sizeof(uint64_t)];
};

/* `health` starts zeroed. */
void health_init(struct health *health, const struct members *members, struct alarm *alarm);

static inline ct_status health_status(const struct health *health)
{
    return atomic_load_explicit(&health->status, memory_order_acquire);
}

static inline uint64_t health_cutoff(const struct health *health)
{
    return atomic_load_explicit(&health->cutoff, memory_order_acquire);
}

/* These break the team on all ranks. */
void health_declare(struct health *health, const struct failure *failure);
void health_fail(struct health *health, ct_status status, int culprit, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* This rank ran out of something, or its device failed: "rank 3 (n2) WHAT". */
void health_fail_here(struct health *health, const char *format, ...) PRINTF_LIKE(2, 3);

/* A needed connection to `rank` is lost for good: "rank 5 (n3) CAUSE". That rank may only be
 * reacting to another's failure, so this takes effect after a moment for such news. */
void health_lose_peer(struct health *health, int rank, const char *cause);

/* `rank` is in `theirs` where this rank is in `mine`. */
void health_mismatch(struct health *health, const struct signature *mine, int rank,
                     const struct signature *theirs);

/* Declares a suspicion whose time has come. */
void health_review(struct health *health, int64_t now);

/* The program hears of the failure, and will enter no further collective. */
void health_report(struct health *health);

void health_enter(struct health *health, const struct signature *signature);

/* This rank's signature for collective `sequence`, if it is still remembered. */
bool health_recall(const struct health *health, uint64_t sequence, struct signature *signature);

#endif
