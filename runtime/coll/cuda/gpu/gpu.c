#include "runtime/coll/cuda/gpu/gpu.h"

#include "topo/base/array.h"

#define BLOCKS_ACROSS_PCIE 32

extern const char kernel_image[];

static int load_kernels(struct gpu *gpu, struct error *error)
{
    static const char *const names[KERNEL_COUNT] = {"move", "reduce", "reduce_in_switch", "barrier",
                                                    "latch"};
    if (DRIVER_CALL(error, cuModuleLoadData, &gpu->module, kernel_image))
        return error_prefix(error, "the kernels need sm_80 or later and a driver for CUDA %d: ",
                            CUDA_VERSION / 1000);
    /* This also loads them. Left to their first launch, that could wait for a stream that is held.
     */
    for (int kernel = 0; kernel < KERNEL_COUNT; kernel++)
        if (DRIVER_CALL(error, cuModuleGetFunction, &gpu->kernels[kernel], gpu->module,
                        names[kernel]))
            return -1;
    return 0;
}

int gpu_open(struct gpu *gpu, CUcontext context, struct error *error)
{
    *gpu = (struct gpu){.context = context};
    if (DRIVER_CALL(error, cuCtxGetDevice, &gpu->ordinal) || load_kernels(gpu, error) ||
        DRIVER_CALL(error, cuStreamCreate, &gpu->own_stream, CU_STREAM_NON_BLOCKING) ||
        DRIVER_CALL(error, cuEventCreate, &gpu->last_collective, CU_EVENT_DISABLE_TIMING) ||
        DRIVER_CALL(error, cuEventCreate, &gpu->last_message, CU_EVENT_DISABLE_TIMING) ||
        DRIVER_CALL(error, cuMemAlloc, &gpu->stopped, sizeof(uint32_t)) ||
        gpu_clear(gpu, gpu->stopped, sizeof(uint32_t), error) ||
        !(gpu->flags = gpu_pin(sizeof *gpu->flags, error)))
        return -1;
    memset(gpu->flags, 0, sizeof *gpu->flags);
    gpu->multiprocessors = MAX(1, gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    return 0;
}

void gpu_close(struct gpu *gpu)
{
    if (gpu->flags)
        driver.cuMemFreeHost(gpu->flags);
    if (gpu->stopped)
        driver.cuMemFree(gpu->stopped);
    if (gpu->last_message)
        driver.cuEventDestroy(gpu->last_message);
    if (gpu->last_collective)
        driver.cuEventDestroy(gpu->last_collective);
    if (gpu->own_stream)
        driver.cuStreamDestroy(gpu->own_stream);
    if (gpu->module)
        driver.cuModuleUnload(gpu->module);
}

int gpu_attribute(const struct gpu *gpu, CUdevice_attribute attribute)
{
    int value;
    return driver.cuDeviceGetAttribute(&value, attribute, gpu->ordinal) == CUDA_SUCCESS ? value : 0;
}

int gpu_clear(struct gpu *gpu, CUdeviceptr address, size_t bytes, struct error *error)
{
    if (DRIVER_CALL(error, cuMemsetD32Async, address, 0, bytes / sizeof(uint32_t), gpu->own_stream))
        return -1;
    return DRIVER_CALL(error, cuStreamSynchronize, gpu->own_stream);
}

void *gpu_pin(size_t bytes, struct error *error)
{
    void *memory;
    if (DRIVER_CALL(error, cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP))
        return NULL;
    return memory;
}

void gpu_post(struct gpu *gpu, struct handshake *handshake, uint32_t ticket)
{
    GPU_QUEUE(gpu, cuStreamWriteValue32, gpu->stream, (CUdeviceptr)&handshake->posted, ticket,
              CU_STREAM_WRITE_VALUE_DEFAULT);
}

void gpu_await(struct gpu *gpu, struct handshake *handshake, uint32_t ticket, unsigned flags)
{
    GPU_QUEUE(gpu, cuStreamWaitValue32, gpu->stream, (CUdeviceptr)&handshake->released, ticket,
              CU_STREAM_WAIT_VALUE_GEQ | flags);
}

static void launch(struct gpu *gpu, enum kernel kernel, unsigned blocks, unsigned rows,
                   unsigned threads, void *arguments)
{
    GPU_QUEUE(gpu, cuLaunchKernel, gpu->kernels[kernel], blocks, rows, 1, threads, 1, 1, 0,
              gpu->stream, &arguments, NULL);
}

/* Blocks per row: enough for the work, but no more than can run at once. */
static unsigned block_count(const struct gpu *gpu, size_t vectors, int rows, enum reach reach)
{
    size_t most = reach == REACH_HOST ? BLOCKS_ACROSS_PCIE : gpu->multiprocessors * RESIDENT_BLOCKS;
    return MAX(1, MIN(howmany(vectors, BLOCK_THREADS), most / rows));
}

void moves_add(struct moves *moves, CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    if (bytes == 0)
        return;
    if (moves->count == MAX_DOMAIN)
        moves_flush(moves);
    moves->arguments.pieces[moves->count++] = (struct piece){to, from, bytes};
}

void moves_flush(struct moves *moves)
{
    struct gpu *gpu = moves->gpu;
    struct move_arguments *arguments = &moves->arguments;
    const struct piece *pieces = arguments->pieces;
    bool plain = !arguments->scales && arguments->divisor == 0;
    if (moves->count == 1 && plain && moves->may_use_engine) {
        GPU_QUEUE(gpu, cuMemcpyAsync, pieces->to, pieces->from, pieces->bytes, gpu->stream);
    } else if (moves->count > 0) {
        size_t longest = 0;
        for (int i = 0; i < moves->count; i++)
            longest = MAX(longest, pieces[i].bytes);
        size_t vectors = howmany(longest, VECTOR_BYTES * (plain ? COPY_UNROLL : 1));
        arguments->stopped = gpu->stopped;
        launch(gpu, KERNEL_MOVE, block_count(gpu, vectors, moves->count, moves->reach),
               moves->count, BLOCK_THREADS, arguments);
    }
    moves->count = 0;
}

void gpu_reduce(struct gpu *gpu, struct reduce_arguments *arguments, enum reach reach)
{
    size_t vectors = howmany(arguments->bytes, VECTOR_BYTES);
    arguments->stopped = gpu->stopped;
    if (vectors > 0)
        launch(gpu, KERNEL_REDUCE, block_count(gpu, vectors, 1, reach), 1, BLOCK_THREADS,
               arguments);
}

void gpu_reduce_in_switch(struct gpu *gpu, struct switch_arguments *arguments)
{
    size_t vectors = howmany(arguments->bytes, VECTOR_BYTES);
    arguments->stopped = gpu->stopped;
    if (vectors > 0)
        launch(gpu, KERNEL_SWITCH, block_count(gpu, vectors, 1, REACH_GPUS), 1, BLOCK_THREADS,
               arguments);
}

void gpu_barrier(struct gpu *gpu, struct barrier_arguments *arguments)
{
    arguments->stopped = gpu->stopped;
    arguments->aborted = (CUdeviceptr)&gpu->flags->aborted;
    if (arguments->count > 0)
        launch(gpu, KERNEL_BARRIER, 1, 1, arguments->count, arguments);
}

void gpu_latch(struct gpu *gpu)
{
    struct latch_arguments arguments = {gpu->stopped, (CUdeviceptr)&gpu->flags->aborted};
    launch(gpu, KERNEL_LATCH, 1, 1, 1, &arguments);
}
