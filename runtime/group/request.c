#include "runtime/group/request.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/group/group.h"
#include "topo/base/clock.h"

enum {
    RUNNING,
    AWAITED,
    COMPLETE
};

ct_request *request_create(ct_group *group)
{
    struct request_pool *pool = &group->requests;
    pthread_mutex_lock(&pool->lock);
    ct_request *request = pool->free;
    if (request)
        pool->free = request->next;
    pthread_mutex_unlock(&pool->lock);
    size_t *tables = request ? request->tables : NULL;
    if (!request && !(request = malloc(sizeof *request)))
        return NULL;
    *request = (ct_request){.group = group, .call.collective = COLLECTIVE_COUNT, .tables = tables};
    return request;
}

void request_recycle(ct_request *request)
{
    struct request_pool *pool = &request->group->requests;
    pthread_mutex_lock(&pool->lock);
    request->next = pool->free;
    pool->free = request;
    pthread_mutex_unlock(&pool->lock);
}

void request_pool_release(struct request_pool *pool)
{
    while (pool->free) {
        ct_request *request = pool->free;
        pool->free = request->next;
        free(request->tables);
        free(request);
    }
}

static void hold_table(size_t *room, size_t size, const size_t **counts, const size_t **offsets)
{
    if (!*counts)
        return;
    for (size_t rank = 0, end = 0; rank < size; end += room[rank++]) {
        room[rank] = (*counts)[rank];
        room[size + rank] = *offsets ? (*offsets)[rank] : end;
    }
    *counts = room;
    *offsets = room + size;
}

int request_hold(ct_request *request, const struct call *call)
{
    size_t size = request->group->config.size;
    struct call *held = &request->call;
    *held = *call;
    if (!call->input_counts)
        return 0;
    if (!request->tables && !(request->tables = calloc(4 * size, sizeof *request->tables)))
        return -1;
    hold_table(request->tables, size, &held->input_counts, &held->input_offsets);
    hold_table(request->tables + 2 * size, size, &held->output_counts, &held->output_offsets);
    return 0;
}

void request_complete(ct_request *request, ct_status status)
{
    if (request->detached) {
        request_recycle(request);
        return;
    }
    request->status = status;
    /* The request may be recycled before the wake-up, which its next waiter shrugs off. */
    if (atomic_exchange(&request->state, COMPLETE) == AWAITED)
        syscall(SYS_futex, &request->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

bool request_is_complete(const ct_request *request)
{
    return atomic_load(&request->state) == COMPLETE;
}

void request_await(ct_request *request)
{
    const ct_group_config *config = &request->group->config;
    struct timespec nap = {.tv_nsec = MILLISECOND};
    atomic_compare_exchange_strong(&request->state, &(uint32_t){RUNNING}, AWAITED);
    while (!request_is_complete(request)) {
        if (config->idle)
            config->idle(config->context);
        syscall(SYS_futex, &request->state, FUTEX_WAIT_PRIVATE, AWAITED, config->idle ? &nap : NULL,
                NULL, 0);
    }
}
