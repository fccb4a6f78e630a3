#include "runtime/coll/cuda/device.h"

#include <stdlib.h>

#include "runtime/coll/cuda/collectives/job.h"
#include "runtime/coll/cuda/proxy/backoff.h"
#include "runtime/coll/cuda/proxy/watchdog.h"
#include "runtime/coll/cuda/screen.h"

struct device {
    ct_group *group;
    struct device_options options;
    struct gpu gpu;
    struct proxy proxy;
    struct message_proxy *messages;
    struct watchdog *watch;
    struct bounce_buffer *bounces;
    struct domain *domain; /* from the first collective on: messages need no other rank's help */
};

/* A refused argument can be put right. Otherwise the other ranks would wait for ever, so they hear
 * of it too. */
static ct_status fail(ct_group *group, const struct call *call, ct_status status,
                      struct error *error)
{
    int rank = group->members.rank;
    if (status == CT_ERROR_ARGUMENT)
        return status;
    health_fail(&group->health, status, rank, "%s cannot use its GPU: %s",
                members_describe(&group->members, rank).text, error->text);
    return team_explain(group, call, error);
}

static ct_status open_device(ct_group *group, CUcontext context, const struct call *call,
                             struct error *error)
{
    struct device_options options;
    if (device_options_read(&options, error))
        return CT_ERROR_ARGUMENT;
    struct device *device = group->device = calloc(1, sizeof *device);
    if (!device) {
        error_format(error, "out of memory");
        return fail(group, call, CT_ERROR_SYSTEM, error);
    }
    device->group = device->proxy.group = group;
    device->options = options;
    device->proxy.gpu = &device->gpu;
    if (gpu_open(&device->gpu, context, error) || proxy_start(&device->proxy, error) ||
        !(device->messages = message_proxy_create(group, error)) ||
        !(device->watch = watchdog_create(&device->proxy, device->messages, error)))
        return fail(group, call, CT_ERROR_SYSTEM, error);
    return CT_OK;
}

static ct_status queue(struct device *device, const struct call *call, const ct_options *options,
                       struct error *error)
{
    ct_group *group = device->group;
    struct gpu *gpu = &device->gpu;
    ct_request *request = NULL, **wanted = options->request ? &request : NULL;
    gpu->stream = options->stream;
    if (call->collective == SEND_RECV) {
        message_proxy_submit(device->messages, gpu, &device->bounces, call, wanted);
    } else {
        if (!device->domain && group->members.size > 1 &&
            !(device->domain = domain_create(group, gpu, &device->options)))
            return team_explain(group, call, error);
        struct job job = {.proxy = &device->proxy,
                          .gpu = gpu,
                          .domain = device->domain,
                          .bounces = &device->bounces,
                          .call = *call};
        job_submit(&job, wanted);
        if (request)
            request->call.collective = call->collective; /* to name it, should it fail */
    }
    if (!gpu->failed) {
        if (wanted)
            *options->request = request;
        return CT_OK;
    }
    *error = gpu->error;
    ct_status status = fail(group, call, CT_ERROR_SYSTEM, error);
    if (request)
        ct_wait(request);
    return status;
}

static ct_status submit_in_context(ct_group *group, CUcontext context, const struct call *call,
                                   const ct_options *options, struct error *error)
{
    ct_status status = screen_call(call, &group->members, options->stream, error);
    if (status != CT_OK)
        return fail(group, call, status, error);
    if (!group->device)
        status = open_device(group, context, call, error);
    return status == CT_OK ? queue(group->device, call, options, error) : status;
}

ct_status device_submit(ct_group *group, const struct call *call, const ct_options *options,
                        struct error *error)
{
    CUcontext context, bound = group->device ? group->device->gpu.context : NULL;
    if (health_status(&group->health) != CT_OK)
        return team_explain(group, call, error);
    if (driver_open(error))
        return fail(group, call, CT_ERROR_UNSUPPORTED, error);
    ct_status status = screen_context(options->stream, bound, &context, error);
    if (status != CT_OK)
        return fail(group, call, status, error);
    if (DRIVER_CALL(error, cuCtxPushCurrent, context))
        return fail(group, call, CT_ERROR_SYSTEM, error);
    status = submit_in_context(group, context, call, options, error);
    driver.cuCtxPopCurrent(&context);
    return status;
}

/* After a failure the stream may still be on its way through work that names this memory. All our
 * waits have been released, so it gets through. */
static void free_gpu_memory(struct device *device)
{
    CUcontext context = device->gpu.context;
    bool pushed = driver.cuCtxPushCurrent(context) == CUDA_SUCCESS;
    driver.cuCtxSynchronize();
    domain_destroy(device->domain, device->group, &device->gpu);
    bounce_destroy_all(device->bounces);
    gpu_close(&device->gpu);
    if (pushed)
        driver.cuCtxPopCurrent(&context);
}

void device_destroy(struct device *device)
{
    if (!device)
        return;
    for (int64_t since = clock_now(); device->watch && (proxy_pending(&device->proxy) ||
                                                        message_proxy_pending(device->messages));)
        back_off(since);
    watchdog_destroy(device->watch);
    proxy_stop(&device->proxy);
    message_proxy_destroy(device->messages);
    free_gpu_memory(device);
    free(device);
}
