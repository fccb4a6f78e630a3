#include "runtime/coll/cuda/proxy/operations.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/coll/cuda/proxy/backoff.h"
#include "runtime/thread.h"

void proxy_run_part(ct_group *group, const struct proxy_op *operation)
{
    team_run_part(group, &operation->whole, &operation->part, operation->subset);
}

static void await_stream(const struct handshake *handshake, uint32_t ticket,
                         const struct health *health)
{
    int64_t since = clock_now();
    while (!has_reached(&handshake->posted, ticket) && health_status(health) == CT_OK)
        back_off(since);
}

static void run_operation(const struct proxy_op *operation)
{
    ct_group *group = operation->owner->group;
    struct gpu_flags *flags = operation->owner->gpu->flags;
    ct_request *turn = operation->turn;
    bool awaited = operation->awaited;
    team_await_turn(turn);
    await_stream(&flags->proxy, operation->ticket, &group->health);
    if (operation->run && health_status(&group->health) == CT_OK)
        operation->run(group, operation);
    if (operation->clean_up)
        operation->clean_up(operation);
    ct_status status = health_status(&group->health);
    if (status != CT_OK)
        atomic_store(&flags->aborted, 1);
    atomic_store(&flags->proxy.released, operation->ticket);
    request_complete(turn, status);
    if (!awaited)
        request_recycle(turn);
}

/* A process that is stopped and continued may see its waits interrupted. */
static bool await_post(struct proxy *proxy)
{
    return TEMP_FAILURE_RETRY(sem_wait(&proxy->posted)) == 0;
}

static void *serve(void *argument)
{
    struct proxy *proxy = argument;
    for (uint32_t ticket = 1; await_post(proxy) && has_reached(&proxy->last_ticket, ticket);
         ticket++)
        run_operation(&proxy->ring[ticket % PROXY_CAPACITY]);
    return NULL;
}

int proxy_start(struct proxy *proxy, struct error *error)
{
    sem_init(&proxy->posted, 0, 0);
    proxy->running = thread_start(&proxy->thread, "ct-gpu-proxy", serve, proxy, error) == 0;
    return proxy->running ? 0 : -1;
}

void proxy_stop(struct proxy *proxy)
{
    if (!proxy->running)
        return;
    sem_post(&proxy->posted);
    pthread_join(proxy->thread, NULL);
}

uint32_t proxy_post(struct proxy *proxy, const struct proxy_op *operation, ct_request **request)
{
    struct gpu *gpu = proxy->gpu;
    struct handshake *handshake = &gpu->flags->proxy;
    uint32_t ticket = proxy->last_ticket + 1;
    if (gpu->failed && !operation->clean_up)
        return ticket;
    for (int64_t since = clock_now(); !has_reached(&handshake->released, ticket - PROXY_CAPACITY);)
        back_off(since);

    struct proxy_op *kept = &proxy->ring[ticket % PROXY_CAPACITY];
    *kept = *operation;
    kept->owner = proxy;
    kept->ticket = ticket;
    gpu_post(gpu, handshake, ticket);
    kept->awaited = request && !gpu->failed;
    if (!(kept->turn = team_reserve_turn(proxy->group))) {
        gpu->failed = gpu->failed || error_no_memory(&gpu->error);
        return ticket;
    }
    if (kept->awaited)
        *request = kept->turn;
    proxy->last_ticket = ticket;
    sem_post(&proxy->posted);
    return ticket;
}

void proxy_await(struct proxy *proxy, uint32_t ticket, unsigned wait_flags)
{
    gpu_await(proxy->gpu, &proxy->gpu->flags->proxy, ticket, wait_flags);
    gpu_latch(proxy->gpu);
}

bool proxy_pending(const struct proxy *proxy)
{
    return !has_reached(&proxy->gpu->flags->proxy.released, proxy->last_ticket);
}
