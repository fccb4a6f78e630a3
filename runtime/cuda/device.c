#include "runtime/cuda/device.h"

#include <stdlib.h>

#include "runtime/cuda/collectives/job.h"
#include "runtime/cuda/relay/backoff.h"
#include "runtime/cuda/relay/watch.h"
#include "runtime/cuda/screen.h"

struct device {
    ct_group *group;
    struct device_options options;
    struct gpu gpu;
    struct errands errands;
    struct courier *courier;
    struct watch *watch;
    struct parcel *parcels;
    struct domain *domain; /* from the first collective on: messages need no other rank's help */
};

/* A refused argument can be put right. Otherwise the other ranks would wait for ever, so they hear
 * of it too. */
static ct_status fail(ct_group *group, const struct call *call, ct_status status,
                      struct error *error)
{
    int rank = group->roster->rank;
    if (status == CT_ERROR_ARGUMENT)
        return status;
    health_fail(&group->health, status, rank, "%s cannot use its GPU: %s",
                roster_describe(group->roster, rank).text, error->text);
    return group_explain(group, call, error);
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
    device->group = device->errands.group = group;
    device->options = options;
    device->errands.gpu = &device->gpu;
    if (gpu_open(&device->gpu, context, error) ||
        !(device->courier = courier_create(group, error)) ||
        !(device->watch = watch_create(&device->errands, device->courier, error)))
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
        courier_submit(device->courier, gpu, &device->parcels, call, wanted);
    } else {
        if (!device->domain && group->roster->size > 1 &&
            !(device->domain = domain_create(group, gpu, &device->options)))
            return group_explain(group, call, error);
        struct job job = {.errands = &device->errands,
                          .gpu = gpu,
                          .domain = device->domain,
                          .parcels = &device->parcels,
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
    ct_status status = screen_call(call, group->roster, options->stream, error);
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
        return group_explain(group, call, error);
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
    parcels_destroy(device->parcels);
    gpu_close(&device->gpu);
    if (pushed)
        driver.cuCtxPopCurrent(&context);
}

void device_destroy(struct device *device)
{
    if (!device)
        return;
    for (int64_t since = clock_now();
         device->watch && (errands_pending(&device->errands) || courier_pending(device->courier));)
        back_off(since);
    watch_destroy(device->watch);
    courier_destroy(device->courier);
    free_gpu_memory(device);
    free(device);
}
