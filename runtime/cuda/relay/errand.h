/* The host's share of a collective. The stream posts an errand's ticket when it gets there, the
 * group's thread does the errand and releases the ticket, and the stream may wait for that.
 *
 * That thread never calls CUDA. Once the group has failed it raises the GPU's abort flag and
 * releases every ticket, which ends all waits. */
#ifndef RUNTIME_CUDA_RELAY_ERRAND_H
#define RUNTIME_CUDA_RELAY_ERRAND_H

#include "runtime/cuda/gpu/gpu.h"
#include "runtime/group/group.h"

/* How far the caller may run ahead of the GPU. A power of two, as tickets wrap. */
#define ERRAND_CAPACITY 1024

struct errands;

struct errand {
    void (*run)(ct_group *group, const struct errand *errand); /* unless the group has failed */
    void (*clean_up)(const struct errand *errand);             /* in any case */
    struct call whole, part;
    const struct team *team;
    void *context;

    struct errands *owner; /* errands_post() sets these two */
    uint32_t ticket;
};

struct errands {
    ct_group *group;
    struct gpu *gpu;
    _Atomic uint32_t last_ticket;
    struct errand ring[ERRAND_CAPACITY];
};

/* Returns the ticket. `request`, unless NULL, completes with the errand. A failure is the GPU's,
 * and once that has failed only errands that clean up are still taken. */
uint32_t errands_post(struct errands *errands, const struct errand *errand, ct_request **request);

/* Holds the stream until the errand is done. If it failed, no later kernel does anything. */
void errands_await(struct errands *errands, uint32_t ticket, unsigned wait_flags);

bool errands_pending(const struct errands *errands);

/* The usual `run`: `part` on `team`, in the name of `whole`. */
void errand_run_part(ct_group *group, const struct errand *errand);

#endif
