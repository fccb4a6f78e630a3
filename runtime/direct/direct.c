/* A collective is a series of rounds. In each, every rank fills a slot of the boards and posts it,
 * then waits for everyone's post of `lag` rounds ago and takes what it needs. Having seen those, it
 * knows that all are done with the slots of 2 * lag + 1 rounds ago, so posts are the only flags. */
#include "runtime/direct/direct.h"

#include "runtime/direct/patterns.h"
#include "runtime/direct/transfer.h"
#include "runtime/transport/shm/shm.h"

/* Looks at a flag that cost about as much as the way through port_wait(). */
#define QUICK_LOOKS 400

static struct slot *slot_of(const struct direct *direct, int rank, uint64_t round)
{
    return (struct slot *)segment_slot(direct->segment, rank, round);
}

static void post(struct direct *direct, const struct job *job, size_t step,
                 const struct signature *signature)
{
    struct slot *slot = slot_of(direct, job->me, ++direct->round);
    if (step < job->chunks && job->bytes)
        job->offer(job, step);
    slot->signature = *signature;
    atomic_store_explicit(&slot->round, direct->round, memory_order_release);
    direct->turned ^= (unsigned)job->turns << direct->round % BOARD_SLOTS;
}

static int await_post(struct direct *direct, int rank, uint64_t round)
{
    const struct slot *slot = slot_of(direct, rank, round);
    for (int look = 0; look < QUICK_LOOKS; look++)
        if (atomic_load(&slot->round) == round)
            return 0;
    shm_wake_all(direct->port->local);
    while (atomic_load(&slot->round) != round)
        if (port_wait(direct->port, rank) < 0)
            return -1;
    port_moved(direct->port);
    return 0;
}

static int await_round(struct direct *direct, const struct job *job, size_t step,
                       const struct signature *signature)
{
    for (int rank = 0; rank < job->size; rank++) {
        if (rank == job->me)
            continue;
        if (await_post(direct, rank, job->first + step) < 0)
            return -1;
        const struct signature *theirs = &slot_of(direct, rank, job->first)->signature;
        if (step == 0 && !signature_equal(theirs, signature)) {
            health_mismatch(direct->port->health, signature, rank, theirs);
            return -1;
        }
    }
    return 0;
}

int direct_run(struct direct *direct, const struct call *call, const struct signature *signature)
{
    struct job job = {.segment = direct->segment,
                      .call = call,
                      .first = direct->round + 1,
                      .turned = direct->turned};
    job_plan(&job);
    for (size_t step = 0; step < job.rounds + job.lag; step++) {
        if (step < job.rounds)
            post(direct, &job, step, signature);
        if (step < job.lag)
            continue;
        if (await_round(direct, &job, step - job.lag, signature) < 0)
            return -1;
        if (job.bytes)
            job.take(&job, step - job.lag);
    }
    /* Waking takes a fence, so it is put off until this rank must wait, or is done. A sleeper can
     * be at most a few rounds behind by then. */
    shm_wake_all(direct->port->local);
    claim_line(slot_of(direct, job.me, direct->round + 1));
    return 0;
}
