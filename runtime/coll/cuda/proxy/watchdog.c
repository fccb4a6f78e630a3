#include "runtime/coll/cuda/proxy/watchdog.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/membership/connect/descriptor.h"
#include "runtime/thread.h"
#include "topo/base/clock.h"

#define WATCH_PERIOD (200 * MILLISECOND)

struct watchdog {
    const struct proxy *proxy;
    const struct message_proxy *messages;
    pthread_t thread;
    int stop;
};

static void check(const struct watchdog *watch, CUevent event)
{
    struct error error;
    CUresult result = driver.cuEventQuery(event);
    if (result != CUDA_ERROR_NOT_READY && driver_check(result, "cuEventQuery", &error))
        health_fail_here(&watch->proxy->group->health, "lost its GPU: %s", error.text);
}

static void *keep_watch(void *argument)
{
    const struct watchdog *watch = argument;
    const struct gpu *gpu = watch->proxy->gpu;
    /* Otherwise a query would spoil a graph that another thread is capturing. */
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    driver.cuCtxPushCurrent(gpu->context);
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    while (descriptor_await(watch->stop, POLLIN, clock_now() + WATCH_PERIOD) != 0) {
        if (proxy_pending(watch->proxy))
            check(watch, gpu->last_collective);
        if (message_proxy_pending(watch->messages))
            check(watch, gpu->last_message);
    }
    return NULL;
}

struct watchdog *watchdog_create(const struct proxy *proxy, const struct message_proxy *messages,
                                 struct error *error)
{
    struct watchdog *watch = malloc(sizeof *watch);
    int stop = event_create();
    if (!watch || stop < 0) {
        error_format(error, "%s", descriptor_strerror(errno));
    } else {
        *watch = (struct watchdog){.proxy = proxy, .messages = messages, .stop = stop};
        if (thread_start(&watch->thread, "ct-gpu-watch", keep_watch, watch, error) == 0)
            return watch;
    }
    if (stop >= 0)
        close(stop);
    free(watch);
    return NULL;
}

void watchdog_destroy(struct watchdog *watch)
{
    if (!watch)
        return;
    event_raise(watch->stop);
    pthread_join(watch->thread, NULL);
    close(watch->stop);
    free(watch);
}
