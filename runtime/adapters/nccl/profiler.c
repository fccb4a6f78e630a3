/* NCCL's entry points. None fails, and only the last finalize waits, for the report. */
#include "colltopo.h"
#include "runtime/adapters/nccl/calls.h"
#include "runtime/adapters/nccl/steps.h"
#include "runtime/telemetry/recording/publisher.h"
#include "topo/base/recording.h"

/* A proxy thread that communicators share may still be in a callback when one is finalized. */
#define TIME_BEFORE_FREEING (2 * SECOND)
#define LAST_REPORT_WAIT (2 * SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct communicator *open_communicators, *closed_communicators;

/* ---- Communicators ---- */

static int describe(struct group_statistics *group, struct membership *membership)
{
    calls_describe((struct communicator *)group, membership);
    return steps_describe((struct communicator *)group, membership);
}

static uint64_t activity(struct group_statistics *group)
{
    const struct communicator *communicator = (struct communicator *)group;
    return counter_get(&communicator->entered) + counter_get(&communicator->begun) +
           counter_get(&communicator->ended) + counter_get(&communicator->steps_ended);
}

static void tick(void)
{
    calls_tick();
    pthread_mutex_lock(&lock);
    struct communicator **link = &closed_communicators;
    while (*link && clock_now() - (*link)->closed_at < TIME_BEFORE_FREEING)
        link = &(*link)->older;
    struct communicator *expired = *link;
    *link = NULL;
    pthread_mutex_unlock(&lock);
    for (struct communicator *next; expired; expired = next) {
        next = expired->older;
        steps_forget(expired);
        group_statistics_release(&expired->group);
        free(expired);
    }
}

static int open_communicator(struct communicator *communicator)
{
    struct group_statistics *group = &communicator->group;
    int steady_mask = communicator->environment.steady_mask;
    struct communicator_facts facts = {group->hosts, group->size, group->index,
                                       .is_untimed = !(steady_mask & NCCL_KERNEL_CHANNEL),
                                       .uses_sockets = communicator->environment.uses_sockets};
    pthread_mutex_lock(&lock);
    for (const struct communicator *other = open_communicators; other; other = other->older)
        facts.taken |= (uint64_t)(other->group.id == group->id) << other->slot;
    communicator->rank = nccl_rank_find(&facts, &communicator->slot);
    if (communicator->rank) {
        group_statistics_init(group);
        statistics_add_group(communicator->rank->statistics, group);
        if (!open_communicators && steady_mask)
            *communicator->mask = steady_mask | SAMPLED_EVENTS;
        else if (!(*communicator->mask & NCCL_COLLECTIVE))
            *communicator->mask = steady_mask;
        communicator->older = open_communicators;
        open_communicators = communicator;
    }
    pthread_mutex_unlock(&lock);
    return communicator->rank ? 0 : -1;
}

static int init(void **context, int *mask, const char *name, uint64_t hash, int hosts, int size,
                int rank, void (*log)(void))
{
    static const struct group_owner owner = {true, describe, activity};
    const char *pattern = getenv(REPORT_VARIABLE);
    (void)name;
    *context = NULL;
    if (!pattern || !*pattern || size < 2 || size > MOST_RANKS || rank < 0 || rank >= size)
        return NCCL_SUCCESS;
    struct communicator *communicator = malloc(sizeof *communicator);
    struct error error = {"out of memory"};
    if (communicator) {
        *communicator = (struct communicator){
            .group = {&owner, hash == BY_TIME ? ~hash : hash, size, rank, MAX(1, MIN(hosts, size))},
            .mask = mask,
            .environment = nccl_environment_find(log, hosts)};
        if (open_communicator(communicator) == 0)
            *context = communicator;
        else
            free(communicator);
    }
    publisher_call_often(tick);
    if (!*context || publisher_start(pattern, &error) < 0)
        say("a rank will be missing from the report: %s", error.text);
    return NCCL_SUCCESS;
}

static int finalize(void *context)
{
    struct communicator *communicator = context;
    if (!communicator)
        return NCCL_SUCCESS;
    statistics_close_group(communicator->rank->statistics, &communicator->group);
    calls_forget(communicator);
    steps_forget(communicator);
    pthread_mutex_lock(&lock);
    struct communicator **link = &open_communicators;
    while (*link != communicator)
        link = &(*link)->older;
    *link = communicator->older;
    communicator->older = closed_communicators;
    communicator->closed_at = clock_now();
    closed_communicators = communicator;
    bool was_last = !open_communicators;
    pthread_mutex_unlock(&lock);
    /* The processes of Python's multiprocessing end without exit(). */
    if (was_last)
        publisher_flush(true, LAST_REPORT_WAIT);
    return NCCL_SUCCESS;
}

/* ---- Events ---- */

static int start_event(void *context, void **handle, struct nccl_event *event)
{
    if (event->type == NCCL_KERNEL_CHANNEL)
        *handle = kernel_start(event);
    else if (event->type == NCCL_COLLECTIVE || event->type == NCCL_P2P)
        *handle = context ? call_enqueue(context, event) : NULL;
    else if (event->type == NCCL_PROXY_STEP)
        *handle = step_start(event);
    else if (event->type == NCCL_PROXY_OP)
        *handle = proxy_op_start(event);
    else if (event->type == NCCL_GROUP)
        *handle = handle_of(HANDLE_GROUP, 0); /* without one, NCCL's RAS would not count graphs */
    else
        *handle = NULL;
    return NCCL_SUCCESS;
}

static int stop_event(void *handle)
{
    if (kind_of(handle) == HANDLE_KERNEL)
        kernel_stop(handle);
    else if (kind_of(handle) == HANDLE_STEP)
        step_stop(handle);
    return NCCL_SUCCESS;
}

static int record_state(void *handle, int state, union nccl_state_arguments *arguments)
{
    if (state == NCCL_KERNEL_CHANNEL_ENDS && arguments)
        kernel_note_end(handle, arguments->gpu_time);
    else if (kind_of(handle) == HANDLE_STEP)
        step_enter(handle, state, arguments ? arguments->step_bytes : 0);
    return NCCL_SUCCESS;
}

const void *ct_nccl_profiler(void)
{
    static const struct nccl_profiler profiler = {"coll-topo", init,         start_event,
                                                  stop_event,  record_state, finalize};
    return &profiler;
}
