#include "runtime/cuda/relay/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/control/connect/descriptor.h"
#include "runtime/control/thread.h"
#include "topo/base/clock.h"

#define WATCH_PERIOD (200 * MILLISECOND)

struct watch {
    const struct errands *errands;
    const struct courier *courier;
    pthread_t thread;
    int stop;
};

static void check(const struct watch *watch, CUevent event)
{
    struct error error;
    CUresult result = driver.cuEventQuery(event);
    if (result != CUDA_ERROR_NOT_READY && driver_check(result, "cuEventQuery", &error))
        health_fail_here(&watch->errands->group->health, "lost its GPU: %s", error.text);
}

static void *keep_watch(void *argument)
{
    const struct watch *watch = argument;
    const struct gpu *gpu = watch->errands->gpu;
    /* Otherwise a query would spoil a graph that another thread is capturing. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuCtxPushCurrent(gpu->context);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    while (descriptor_await(watch->stop, POLLIN, clock_now() + WATCH_PERIOD) != 0) {
        if (errands_pending(watch->errands))
            check(watch, gpu->last_collective);
        if (courier_pending(watch->courier))
            check(watch, gpu->last_message);
    }
    return NULL;
}

struct watch *watch_create(const struct errands *errands, const struct courier *courier,
                           struct error *error)
{
    struct watch *watch = malloc(sizeof *watch);
    int stop = event_create();
    if (!watch || stop < 0) {
        error_format(error, "%s", descriptor_strerror(errno));
    } else {
        *watch = (struct watch){.errands = errands, .courier = courier, .stop = stop};
        if (thread_start(&watch->thread, "ct-gpu-watch", keep_watch, watch, error) == 0)
            return watch;
    }
    if (stop >= 0)
        close(stop);
    free(watch);
    return NULL;
}

void watch_destroy(struct watch *watch)
{
    if (!watch)
        return;
    event_raise(watch->stop);
    pthread_join(watch->thread, NULL);
    close(watch->stop);
    free(watch);
}
