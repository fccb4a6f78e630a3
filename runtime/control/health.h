/* Whether a group still works and, if not, why. The first failure stands. Thread-safe. */
#ifndef RUNTIME_CONTROL_HEALTH_H
#define RUNTIME_CONTROL_HEALTH_H

#include <pthread.h>
#include <stdatomic.h>

#include "colltopo.h"
#include "runtime/control/roster.h"
#include "runtime/control/signature.h"

#define HISTORY_LENGTH 64

struct health {
    const struct roster *roster;
    _Atomic ct_status status;
    int culprit; /* these two are constant once `status` is set */
    struct error reason;
    int event; /* readable from then on */
    pthread_mutex_t lock;

    /* A bit for each rail that has failed between any two ranks. */
    _Atomic uint32_t doubted_rails;

    /* The collectives that this rank has entered and finished, and the latest signatures. */
    _Atomic uint64_t entered, finished;
    _Atomic uint64_t history[HISTORY_LENGTH][sizeof(struct signature) / sizeof(uint64_t)];
};

int health_init(struct health *health, const struct roster *roster, struct error *error);
void health_release(struct health *health);

static inline ct_status health_status(const struct health *health)
{
    return atomic_load_explicit(&health->status, memory_order_acquire);
}

/* Breaks the group on all ranks. The text is shown on each, so it names ranks, never "this rank".
 * `culprit` may be -1. */
void health_fail(struct health *health, ct_status status, int culprit, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* This rank ran out of something, or its device failed: "rank 3 (n2) WHAT". */
void health_fail_here(struct health *health, const char *format, ...) PRINTF_LIKE(2, 3);

/* A needed connection to `peer` is lost for good: "rank 5 (n3) CAUSE". The peer may only be
 * reacting to another rank's failure, so this first waits a moment for that news. */
void health_lose_peer(struct health *health, int peer, const char *cause);

/* `peer` is in `theirs` where this rank is in `mine`. */
void health_mismatch(struct health *health, const struct signature *mine, int peer,
                     const struct signature *theirs);

void health_enter(struct health *health, const struct signature *signature);

/* This rank's signature for collective `sequence`, if it is still remembered. */
bool health_recall(const struct health *health, uint64_t sequence, struct signature *signature);

#endif
