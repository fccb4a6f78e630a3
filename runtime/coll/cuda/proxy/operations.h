/* The host's share of a collective. The stream posts a proxy operation's ticket when it gets there,
 * the proxy's thread does the operation and releases the ticket, and the stream may wait for that.
 *
 * That thread never calls CUDA. Once the group has failed it raises the GPU's abort flag and
 * releases every ticket, which ends all waits. */
#ifndef RUNTIME_COLL_CUDA_PROXY_OPERATIONS_H
#define RUNTIME_COLL_CUDA_PROXY_OPERATIONS_H

#include <semaphore.h>

#include "runtime/coll/cuda/gpu/gpu.h"
#include "runtime/core/team.h"

/* How far the caller may run ahead of the GPU. A power of two, as tickets wrap. */
#define PROXY_CAPACITY 1024

struct proxy;

struct proxy_op {
    void (*run)(ct_group *group,
                const struct proxy_op *operation);      /* unless the group has failed */
    void (*clean_up)(const struct proxy_op *operation); /* in any case */
    struct call whole, part;
    const struct rank_subset *subset;
    void *context;

    struct proxy *owner; /* proxy_post() sets the rest */
    uint32_t ticket;
    ct_request *turn;
    bool awaited; /* by the program, which then recycles the turn */
};

struct proxy {
    ct_group *group;
    struct gpu *gpu;
    _Atomic uint32_t last_ticket;
    pthread_t thread;
    bool running;
    sem_t posted;
    struct proxy_op ring[PROXY_CAPACITY];
};

/* `group` and `gpu` are set. Stopping waits for what is pending. */
int proxy_start(struct proxy *proxy, struct error *error);
void proxy_stop(struct proxy *proxy);

/* Returns the ticket. `request`, unless NULL, completes with the operation. A failure is the GPU's,
 * and once that has failed only operations that clean up are still taken. */
uint32_t proxy_post(struct proxy *proxy, const struct proxy_op *operation, ct_request **request);

/* Holds the stream until the operation is done. If it failed, no later kernel does anything. */
void proxy_await(struct proxy *proxy, uint32_t ticket, unsigned wait_flags);

bool proxy_pending(const struct proxy *proxy);

/* The usual `run`: `part` on `subset`, in the name of `whole`. */
void proxy_run_part(ct_group *group, const struct proxy_op *operation);

#endif
