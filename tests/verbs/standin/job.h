/* Ranks in one process, each on a host of its own on the stand-in fabric. */
#ifndef TESTS_VERBS_STANDIN_JOB_H
#define TESTS_VERBS_STANDIN_JOB_H

#include "runtime/verbs/verbs.h"
#include "tests/unit/unit.h"
#include "tests/verbs/standin/fabric.h"

struct rank {
    struct job *job;
    struct roster *roster;
    struct health health;
    struct switchboard *switchboard;
    struct verbs_result opened;
    struct transport *transport; /* once the outcome is READY */
};

struct job {
    int size;
    pthread_barrier_t barrier;
    const void *offered[FABRIC_HOSTS];
    struct rank ranks[FABRIC_HOSTS];
};

/* The seats list `planned_rails` devices. It checks that all ranks come to the same result. */
struct job *job_start(int size, int planned_rails, enum purpose lane);

/* Checks that nothing is left on the devices. */
void job_end(struct job *job);

void job_progress(struct job *job);
void job_settle(struct job *job);

#define CALL(rank, operation, ...)                                                                 \
    (rank)->transport->ops->operation((rank)->transport, ##__VA_ARGS__)

#endif
