#include "runtime/cuda/relay/courier.h"

#include <stdlib.h>

#include "runtime/control/thread.h"
#include "runtime/cuda/relay/backoff.h"
#include "runtime/reduce/reduce.h"

struct delivery {
    struct delivery *next;
    struct call call; /* on the parcel */
    struct parcel *parcel;
    bool started;
    ct_request *transfer; /* on the message lane, while that lasts */
    ct_request *request;  /* the program's, or NULL */
};

struct courier {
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

static bool is_copied(const struct courier *courier, const struct delivery *delivery)
{
    return has_reached(&delivery->parcel->handshake->posted, 1) ||
           health_status(&courier->group->health) != CT_OK;
}

static void start(struct courier *courier, struct delivery *delivery)
{
    struct error error;
    delivery->started = true;
    if (group_submit(courier->group, &delivery->call, &delivery->transfer, &error) != CT_OK) {
        health_fail_here(&courier->group->health, "cannot pass on a message: %s", error.text);
        delivery->transfer = NULL;
    }
}

/* Returns whether the delivery is over. */
static bool advance(struct courier *courier, struct delivery *delivery)
{
    if (!delivery->started) {
        bool *held = &courier->held[delivery->call.root];
        *held = *held || !is_copied(courier, delivery);
        if (*held)
            return false;
        start(courier, delivery);
    }
    if (delivery->transfer) {
        if (!ct_test(delivery->transfer))
            return false;
        ct_wait(delivery->transfer);
        delivery->transfer = NULL;
    }
    atomic_store(&delivery->parcel->handshake->released, 1);
    return is_copied(courier, delivery);
}

static void retire(struct courier *courier, struct delivery **link)
{
    struct delivery *delivery = *link;
    ct_status status = health_status(&courier->group->health);
    if (!(*link = delivery->next))
        courier->end = link;
    /* After a failure the stream may still be on its way to the parcel. */
    atomic_store(&delivery->parcel->busy, status != CT_OK);
    if (delivery->request)
        request_complete(delivery->request, status);
    delivery->next = courier->spare;
    courier->spare = delivery;
    courier->pending--;
}

/* Returns whether any delivery ended. */
static bool advance_all(struct courier *courier)
{
    int before = courier->pending;
    for (struct delivery **link = &courier->first; *link;)
        if (advance(courier, *link))
            retire(courier, link);
        else
            link = &(*link)->next;
    for (struct delivery *delivery = courier->first; delivery; delivery = delivery->next)
        courier->held[delivery->call.root] = false;
    return courier->pending < before;
}

static void *carry(void *argument)
{
    struct courier *courier = argument;
    int64_t since = clock_now();
    pthread_mutex_lock(&courier->lock);
    while (courier->first || !courier->closing) {
        if (!courier->first) {
            pthread_cond_wait(&courier->work, &courier->lock);
            since = clock_now();
        } else if (advance_all(courier)) {
            since = clock_now();
        } else {
            pthread_mutex_unlock(&courier->lock);
            back_off(since);
            pthread_mutex_lock(&courier->lock);
        }
    }
    pthread_mutex_unlock(&courier->lock);
    return NULL;
}

struct courier *courier_create(ct_group *group, struct error *error)
{
    struct courier *courier = malloc(sizeof *courier);
    bool *held = calloc(group->roster->size, sizeof *held);
    if (!courier || !held) {
        error_format(error, "out of memory");
    } else {
        *courier = (struct courier){.group = group,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .work = PTHREAD_COND_INITIALIZER,
                                    .end = &courier->first,
                                    .held = held};
        if (thread_start(&courier->thread, "ct-courier", carry, courier, error) == 0)
            return courier;
    }
    free(held);
    free(courier);
    return NULL;
}

static int hand_over(struct courier *courier, const struct call *call, struct parcel *parcel,
                     ct_request **request)
{
    pthread_mutex_lock(&courier->lock);
    if (!courier->spare)
        courier->spare = calloc(1, sizeof *courier->spare);
    struct delivery *delivery = courier->spare;
    bool accepted = delivery && (!request || (*request = request_create(courier->group)));
    if (accepted) {
        courier->spare = delivery->next;
        *delivery = (struct delivery){
            .call = *call, .parcel = parcel, .request = request ? *request : NULL};
        delivery->call.input = delivery->call.output = parcel->data;
        if (!call->sending)
            start(courier, delivery);
        *courier->end = delivery;
        courier->end = &delivery->next;
        courier->pending++;
        pthread_cond_signal(&courier->work);
    }
    pthread_mutex_unlock(&courier->lock);
    return accepted ? 0 : -1;
}

void courier_submit(struct courier *courier, struct gpu *gpu, struct parcel **parcels,
                    const struct call *call, ct_request **request)
{
    size_t bytes = call->count * type_size(call->type);
    struct parcel *parcel = parcel_take(parcels, bytes, &gpu->error);
    if (!parcel) {
        gpu->failed = true;
        return;
    }
    struct moves moves = {.gpu = gpu, .may_use_engine = true};
    if (call->sending) {
        moves_add(&moves, (CUdeviceptr)parcel->data, (CUdeviceptr)call->input, bytes);
    } else {
        gpu_await(gpu, parcel->handshake, 1, 0);
        moves_add(&moves, (CUdeviceptr)call->output, (CUdeviceptr)parcel->data, bytes);
    }
    moves_flush(&moves);
    gpu_post(gpu, parcel->handshake, 1);
    GPU_QUEUE(gpu, cuEventRecord, gpu->last_message, gpu->stream);
    if (!gpu->failed && hand_over(courier, call, parcel, request))
        gpu->failed = error_no_memory(&gpu->error);
    if (gpu->failed)
        atomic_store(&parcel->handshake->released, 1);
}

bool courier_pending(const struct courier *courier)
{
    return courier->pending > 0;
}

void courier_destroy(struct courier *courier)
{
    if (!courier)
        return;
    pthread_mutex_lock(&courier->lock);
    courier->closing = true;
    pthread_cond_signal(&courier->work);
    pthread_mutex_unlock(&courier->lock);
    pthread_join(courier->thread, NULL);
    for (struct delivery *next; courier->spare; courier->spare = next) {
        next = courier->spare->next;
        free(courier->spare);
    }
    free(courier->held);
    free(courier);
}
