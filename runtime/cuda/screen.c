#include "runtime/cuda/screen.h"

#include "topo/base/array.h"

int screen_context(CUstream stream, CUcontext bound, CUcontext *context, struct error *error)
{
    CUresult result = driver.cuStreamGetCtx(stream, context);
    if (result == CUDA_ERROR_INVALID_CONTEXT) {
        *context = bound;
        return bound ? 0
                     : error_set(error,
                                 "this thread has no CUDA context; call cudaSetDevice() first");
    }
    if (driver_check(result, "cuStreamGetCtx", error))
        return -1;
    if (bound && *context != bound)
        return error_set(error,
                         "the stream is not of the GPU and context that this group first used");
    return 0;
}

static int screen_buffer(const void *buffer, const char *name, struct error *error)
{
    unsigned type = 0, managed = 0;
    int owner = 0;
    CUdevice gpu;
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                    CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *values[] = {&type, &managed, &owner};
    if (DRIVER_CALL(error, cuPointerGetAttributes, ARRAY_LENGTH(wanted), wanted, values,
                    (CUdeviceptr)buffer) ||
        DRIVER_CALL(error, cuCtxGetDevice, &gpu))
        return -1;
    if (type == 0)
        return error_set(error, "the %s (%p) is not CUDA memory", name, buffer);
    if (type == CU_MEMORYTYPE_DEVICE && !managed && owner != gpu)
        return error_set(error, "the %s is on GPU %d, but the stream is on GPU %d", name, owner,
                         gpu);
    return 0;
}

static bool any_count(const size_t *counts, int size)
{
    for (int rank = 0; rank < size; rank++)
        if (counts[rank] > 0)
            return true;
    return false;
}

static bool reads_input(const struct call *call, const struct roster *roster)
{
    if (call->collective == ALLTOALLV)
        return any_count(call->input_counts, roster->size);
    if (call->collective == BARRIER || call->count == 0)
        return false;
    if (call->collective == SEND_RECV)
        return call->sending;
    return call->collective != SCATTER || roster->rank == call->root;
}

static bool writes_output(const struct call *call, const struct roster *roster)
{
    if (call->collective == ALLTOALLV)
        return any_count(call->output_counts, roster->size);
    if (call->collective == REDUCE_SCATTERV)
        return call->input_counts[roster->rank] > 0;
    if (call->collective == BARRIER || call->count == 0)
        return false;
    if (call->collective == SEND_RECV)
        return !call->sending;
    return (call->collective != REDUCE && call->collective != GATHER) || roster->rank == call->root;
}

int screen_call(const struct call *call, const struct roster *roster, CUstream stream,
                struct error *error)
{
    CUstreamCaptureStatus capture;
    if (DRIVER_CALL(error, cuStreamIsCapturing, stream, &capture))
        return -1;
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return error_set(error,
                         "the stream is capturing a CUDA graph, which cannot hold this call");
    if (reads_input(call, roster) && screen_buffer(call->input, "input", error))
        return -1;
    return writes_output(call, roster) ? screen_buffer(call->output, "output", error) : 0;
}
