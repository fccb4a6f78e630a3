#include "runtime/coll/cuda/proxy/messages.h"

#include <stdlib.h>

#include "runtime/coll/cuda/proxy/backoff.h"
#include "runtime/reduce/reduce.h"
#include "runtime/thread.h"

struct delivery {
    struct delivery *next;
    struct call call; /* on the bounce buffer */
    struct bounce_buffer *bounce;
    bool started;
    ct_request *transfer; /* on the team's streams, while that lasts */
    ct_request *request;  /* the program's, or NULL */
};

struct message_proxy {
    ct_group *group;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct delivery *first, **end; /* in the order of the calls */
    struct delivery *spare;
    _Atomic int pending;
    bool closing;
    bool *held; /* by rank: an earlier send to it has not started, so a later one must not */
};

static bool is_copied(const struct message_proxy *messages, const struct delivery *delivery)
{
    return has_reached(&delivery->bounce->handshake->posted, 1) ||
           health_status(&messages->group->health) != CT_OK;
}

static void start(struct message_proxy *messages, struct delivery *delivery)
{
    struct error error;
    delivery->started = true;
    if (team_submit(messages->group, &delivery->call, &delivery->transfer, &error) != CT_OK) {
        health_fail_here(&messages->group->health, "cannot pass on a message: %s", error.text);
        delivery->transfer = NULL;
    }
}

/* Returns whether the delivery is over. */
static bool advance(struct message_proxy *messages, struct delivery *delivery)
{
    if (!delivery->started) {
        bool *held = &messages->held[delivery->call.root];
        *held = *held || !is_copied(messages, delivery);
        if (*held)
            return false;
        start(messages, delivery);
    }
    if (delivery->transfer) {
        if (!ct_test(delivery->transfer))
            return false;
        ct_wait(delivery->transfer);
        delivery->transfer = NULL;
    }
    atomic_store(&delivery->bounce->handshake->released, 1);
    return is_copied(messages, delivery);
}

static void retire(struct message_proxy *messages, struct delivery **link)
{
    struct delivery *delivery = *link;
    ct_status status = health_status(&messages->group->health);
    if (!(*link = delivery->next))
        messages->end = link;
    /* After a failure the stream may still be on its way to the bounce buffer. */
    atomic_store(&delivery->bounce->busy, status != CT_OK);
    if (delivery->request)
        request_complete(delivery->request, status);
    delivery->next = messages->spare;
    messages->spare = delivery;
    messages->pending--;
}

/* Returns whether any delivery ended. */
static bool advance_all(struct message_proxy *messages)
{
    int before = messages->pending;
    for (struct delivery **link = &messages->first; *link;)
        if (advance(messages, *link))
            retire(messages, link);
        else
            link = &(*link)->next;
    for (struct delivery *delivery = messages->first; delivery; delivery = delivery->next)
        messages->held[delivery->call.root] = false;
    return messages->pending < before;
}

static void *carry(void *argument)
{
    struct message_proxy *messages = argument;
    int64_t since = clock_now();
    pthread_mutex_lock(&messages->lock);
    while (messages->first || !messages->closing) {
        if (!messages->first) {
            pthread_cond_wait(&messages->work, &messages->lock);
            since = clock_now();
        } else if (advance_all(messages)) {
            since = clock_now();
        } else {
            pthread_mutex_unlock(&messages->lock);
            back_off(since);
            pthread_mutex_lock(&messages->lock);
        }
    }
    pthread_mutex_unlock(&messages->lock);
    return NULL;
}

struct message_proxy *message_proxy_create(ct_group *group, struct error *error)
{
    struct message_proxy *messages = malloc(sizeof *messages);
    bool *held = calloc(group->members.size, sizeof *held);
    if (!messages || !held) {
        error_format(error, "out of memory");
    } else {
        *messages = (struct message_proxy){.group = group,
                                           .lock = PTHREAD_MUTEX_INITIALIZER,
                                           .work = PTHREAD_COND_INITIALIZER,
                                           .end = &messages->first,
                                           .held = held};
        if (thread_start(&messages->thread, "ct-gpu-messages", carry, messages, error) == 0)
            return messages;
    }
    free(held);
    free(messages);
    return NULL;
}

static int hand_over(struct message_proxy *messages, const struct call *call,
                     struct bounce_buffer *bounce, ct_request **request)
{
    pthread_mutex_lock(&messages->lock);
    if (!messages->spare)
        messages->spare = calloc(1, sizeof *messages->spare);
    struct delivery *delivery = messages->spare;
    bool accepted =
        delivery && (!request || (*request = request_create(messages->group, TASK_EXTERNAL)));
    if (accepted) {
        messages->spare = delivery->next;
        *delivery = (struct delivery){
            .call = *call, .bounce = bounce, .request = request ? *request : NULL};
        delivery->call.input = delivery->call.output = bounce->data;
        if (!call->sending)
            start(messages, delivery);
        *messages->end = delivery;
        messages->end = &delivery->next;
        messages->pending++;
        pthread_cond_signal(&messages->work);
    }
    pthread_mutex_unlock(&messages->lock);
    return accepted ? 0 : -1;
}

void message_proxy_submit(struct message_proxy *messages, struct gpu *gpu,
                          struct bounce_buffer **bounces, const struct call *call,
                          ct_request **request)
{
    size_t bytes = call->count * type_size(call->type);
    struct bounce_buffer *bounce = bounce_take(bounces, bytes, &gpu->error);
    if (!bounce) {
        gpu->failed = true;
        return;
    }
    struct moves moves = {.gpu = gpu, .may_use_engine = true};
    if (call->sending) {
        moves_add(&moves, (CUdeviceptr)bounce->data, (CUdeviceptr)call->input, bytes);
    } else {
        gpu_await(gpu, bounce->handshake, 1, 0);
        moves_add(&moves, (CUdeviceptr)call->output, (CUdeviceptr)bounce->data, bytes);
    }
    moves_flush(&moves);
    gpu_post(gpu, bounce->handshake, 1);
    GPU_QUEUE(gpu, cuEventRecord, gpu->last_message, gpu->stream);
    if (!gpu->failed && hand_over(messages, call, bounce, request))
        gpu->failed = error_no_memory(&gpu->error);
    if (gpu->failed)
        atomic_store(&bounce->handshake->released, 1);
}

bool message_proxy_pending(const struct message_proxy *messages)
{
    return messages->pending > 0;
}

void message_proxy_destroy(struct message_proxy *messages)
{
    if (!messages)
        return;
    pthread_mutex_lock(&messages->lock);
    messages->closing = true;
    pthread_cond_signal(&messages->work);
    pthread_mutex_unlock(&messages->lock);
    pthread_join(messages->thread, NULL);
    for (struct delivery *next; messages->spare; messages->spare = next) {
        next = messages->spare->next;
        free(messages->spare);
    }
    free(messages->held);
    free(messages);
}
