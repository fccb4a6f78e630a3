#include "runtime/coll/cuda/screen.h"

#include "topo/base/array.h"

#define REFUSE(...) (error_format(__VA_ARGS__), CT_ERROR_ARGUMENT)

/* Tells a bad stream from a GPU that no longer works. */
static ct_status blame(CUresult result, const char *name, struct error *error)
{
    if (driver_check(result, name, error) == 0)
        return CT_OK;
    return result == CUDA_ERROR_INVALID_HANDLE || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
               ? CT_ERROR_ARGUMENT
               : CT_ERROR_SYSTEM;
}

ct_status screen_context(CUstream stream, CUcontext bound, CUcontext *context, struct error *error)
{
    CUresult result = driver.cuStreamGetCtx(stream, context);
    if (result == CUDA_ERROR_INVALID_CONTEXT) {
        *context = bound;
        return bound ? CT_OK
                     : REFUSE(error, "this thread has no CUDA context; call cudaSetDevice() first");
    }
    if (result == CUDA_SUCCESS && bound && *context != bound)
        return REFUSE(error, "the stream is not of the GPU and context that this group first used");
    return blame(result, "cuStreamGetCtx", error);
}

static ct_status screen_buffer(const void *buffer, const char *name, struct error *error)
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
        return CT_ERROR_SYSTEM;
    if (type == 0)
        return REFUSE(error, "the %s (%p) is not CUDA memory", name, buffer);
    if (type == CU_MEMORYTYPE_DEVICE && !managed && owner != gpu)
        return REFUSE(error, "the %s is on GPU %d, but the stream is on GPU %d", name, owner, gpu);
    return CT_OK;
}

static bool any_count(const size_t *counts, int size)
{
    for (int rank = 0; rank < size; rank++)
        if (counts[rank] > 0)
            return true;
    return false;
}

static bool reads_input(const struct call *call, const struct members *members)
{
    if (call->collective == ALLTOALLV)
        return any_count(call->input_counts, members->size);
    if (call->collective == BARRIER || call->count == 0)
        return false;
    if (call->collective == SEND_RECV)
        return call->sending;
    return call->collective != SCATTER || members->rank == call->root;
}

static bool writes_output(const struct call *call, const struct members *members)
{
    if (call->collective == ALLTOALLV)
        return any_count(call->output_counts, members->size);
    if (call->collective == REDUCE_SCATTERV)
        return call->input_counts[members->rank] > 0;
    if (call->collective == BARRIER || call->count == 0)
        return false;
    if (call->collective == SEND_RECV)
        return !call->sending;
    return (call->collective != REDUCE && call->collective != GATHER) ||
           members->rank == call->root;
}

ct_status screen_call(const struct call *call, const struct members *members, CUstream stream,
                      struct error *error)
{
    CUstreamCaptureStatus capture;
    ct_status status =
        blame(driver.cuStreamIsCapturing(stream, &capture), "cuStreamIsCapturing", error);
    if (status == CT_OK && capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return REFUSE(error, "the stream is capturing a CUDA graph, which cannot hold this call");
    if (status == CT_OK && reads_input(call, members))
        status = screen_buffer(call->input, "input", error);
    if (status == CT_OK && writes_output(call, members))
        status = screen_buffer(call->output, "output", error);
    return status;
}
