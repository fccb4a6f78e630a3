/* An operation that somebody may wait for. Requests are recycled, so that a steady state allocates
 * nothing. */
#ifndef RUNTIME_GROUP_REQUEST_H
#define RUNTIME_GROUP_REQUEST_H

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/control/signature.h"
#include "runtime/engine/call.h"

struct ct_request {
    ct_group *group;
    ct_request *next;
    _Atomic uint32_t state;
    ct_status status;
    struct call call;
    ct_status (*task)(void *argument); /* runs instead of `call` */
    void *argument;
    bool detached; /* nobody will wait for it */
    size_t *tables;

    /* The progress of a message. */
    struct signature signature;
    size_t moved;
};

struct request_pool {
    pthread_mutex_t lock;
    ct_request *free;
};

/* A request that its maker completes, from any thread. NULL without memory. */
ct_request *request_create(ct_group *group);
void request_complete(ct_request *request, ct_status status);

/* Copies `call` into the request, with its count tables, and fills in offsets that it lacks. */
int request_hold(ct_request *request, const struct call *call);

bool request_is_complete(const ct_request *request);

/* Waits, doing the program's idle work meanwhile. */
void request_await(ct_request *request);
void request_recycle(ct_request *request);

void request_pool_release(struct request_pool *pool);

#endif
