/* Streams, events and launches. A queue is a thread that runs work in order. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/coll/cuda/kernels/arguments.h"
#include "tests/support/cuda/standin.h"

#define QUEUE_DEPTH 256    /* a caller blocks when it is full */
#define START_DELAY_US 100 /* so that work is never done when its call returns */
#define FATBIN_MAGIC 0xba55ed50

struct mark {
    struct queue *queue; /* NULL if never recorded */
    uint64_t position;
};

struct work {
    void (*run)(const struct work *);
    uint64_t to, from;
    size_t count;
    uint32_t value;
    struct mark mark;
    const struct kernel *kernel;
    unsigned blocks, rows, threads;
    _Alignas(16) char arguments[4096];
};

struct queue {
    struct queue *next;
    pthread_cond_t filled;
    uint64_t queued, done;
    struct work ring[QUEUE_DEPTH];
};

struct CUstream_st {
    CUcontext context;
    struct queue *queue;
    bool capturing;
};

struct CUevent_st {
    struct mark mark;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct queue *_Atomic queues;
static struct CUstream_st default_streams[MAX_GPUS];

static void *serve(void *argument)
{
    struct queue *queue = argument;
    pthread_mutex_lock(&lock);
    for (;;) {
        bool was_idle = queue->done == queue->queued;
        while (queue->done == queue->queued)
            pthread_cond_wait(&queue->filled, &lock);
        const struct work *work = &queue->ring[queue->done % QUEUE_DEPTH];
        pthread_mutex_unlock(&lock);
        if (was_idle || machine.delay_us)
            usleep(machine.delay_us + (was_idle ? START_DELAY_US : 0));
        if (!context_is_broken())
            work->run(work);
        pthread_mutex_lock(&lock);
        queue->done++;
        pthread_cond_broadcast(&progress);
    }
    return NULL;
}

/* With the lock held. */
static struct queue *queue_of(CUstream stream)
{
    if (!stream->queue && machine.one_queue)
        stream->queue = queues;
    if (!stream->queue) {
        pthread_t thread;
        struct queue *queue = stream->queue = calloc(1, sizeof *queue);
        REQUIRE(queue && pthread_cond_init(&queue->filled, NULL) == 0);
        REQUIRE(pthread_create(&thread, NULL, serve, queue) == 0 && pthread_detach(thread) == 0);
        queue->next = queues;
        queues = queue;
    }
    return stream->queue;
}

static bool is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

static CUstream resolve(CUstream stream)
{
    if (is_default(stream))
        return &default_streams[context_gpu()];
    REQUIRE(stream->context == context_current());
    return stream;
}

static CUresult enqueue(CUstream stream, const struct work *work)
{
    stream = resolve(stream);
    REQUIRE(!stream->capturing);
    pthread_mutex_lock(&lock);
    struct queue *queue = queue_of(stream);
    while (queue->queued - queue->done == QUEUE_DEPTH)
        pthread_cond_wait(&progress, &lock);
    queue->ring[queue->queued++ % QUEUE_DEPTH] = *work;
    pthread_cond_signal(&queue->filled);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static struct mark mark_now(CUstream stream)
{
    pthread_mutex_lock(&lock);
    struct queue *queue = resolve(stream)->queue;
    struct mark mark = {queue, queue ? queue->queued : 0};
    pthread_mutex_unlock(&lock);
    return mark;
}

static void await_mark(struct mark mark)
{
    pthread_mutex_lock(&lock);
    while (mark.queue && mark.queue->done < mark.position)
        pthread_cond_wait(&progress, &lock);
    pthread_mutex_unlock(&lock);
}

void streams_drain(void)
{
    for (struct queue *queue = queues; queue; queue = queue->next)
        await_mark(mark_now(&(struct CUstream_st){.context = context_current(), .queue = queue}));
}

/* ---- Streams and events ---- */

static void *resource_create(size_t bytes)
{
    void *resource = calloc(1, bytes);
    REQUIRE(resource && context_current());
    resources_add(1);
    return resource;
}

static CUresult resource_destroy(void *resource)
{
    REQUIRE(resource);
    free(resource);
    resources_add(-1);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    ENTER();
    REQUIRE(Flags == CU_STREAM_NON_BLOCKING); /* ties to the default stream are not modelled */
    *phStream = resource_create(sizeof **phStream);
    (*phStream)->context = context_current();
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    return resource_destroy(hStream);
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx)
{
    ENTER();
    *pctx = is_default(hStream) ? context_current() : hStream->context;
    return *pctx ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    await_mark(mark_now(hStream));
    return call_enter();
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    REQUIRE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
    resolve(hStream)->capturing = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    resolve(hStream)->capturing = false;
    *phGraph = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus)
{
    ENTER();
    *captureStatus = resolve(hStream)->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                 : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    ENTER();
    REQUIRE(Flags == CU_EVENT_DISABLE_TIMING);
    *phEvent = resource_create(sizeof **phEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    return resource_destroy(hEvent);
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    ENTER();
    struct mark mark = mark_now(hStream);
    pthread_mutex_lock(&lock);
    hEvent->mark = mark;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    ENTER();
    pthread_mutex_lock(&lock);
    bool done = !hEvent->mark.queue || hEvent->mark.queue->done >= hEvent->mark.position;
    pthread_mutex_unlock(&lock);
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/* ---- Work ---- */

static void run_event_wait(const struct work *work)
{
    await_mark(work->mark);
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags)
{
    ENTER();
    REQUIRE(Flags == CU_EVENT_WAIT_DEFAULT);
    return enqueue(hStream, &(struct work){.run = run_event_wait, .mark = hEvent->mark});
}

static _Atomic uint32_t *word_at(uint64_t address)
{
    REQUIRE(address % sizeof(uint32_t) == 0);
    return memory_at(address, sizeof(uint32_t));
}

static void run_value_wait(const struct work *work)
{
    while ((int32_t)(*word_at(work->from) - work->value) < 0 && !context_is_broken())
        usleep(20);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags)
{
    ENTER();
    REQUIRE((flags & ~CU_STREAM_WAIT_VALUE_FLUSH) == CU_STREAM_WAIT_VALUE_GEQ);
    return enqueue(stream, &(struct work){.run = run_value_wait, .from = addr, .value = value});
}

static void run_fill(const struct work *work)
{
    for (size_t i = 0; i < work->count; i++)
        *word_at(work->to + i * sizeof(uint32_t)) = work->value;
}

CUresult cuMemsetD32Async(CUdeviceptr dstDevice, unsigned ui, size_t N, CUstream hStream)
{
    ENTER();
    return enqueue(hStream,
                   &(struct work){.run = run_fill, .to = dstDevice, .value = ui, .count = N});
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags)
{
    REQUIRE(flags == CU_STREAM_WRITE_VALUE_DEFAULT);
    return cuMemsetD32Async(addr, value, 1, stream);
}

static void run_copy(const struct work *work)
{
    REQUIRE(work->to + work->count <= work->from || work->from + work->count <= work->to);
    memcpy(memory_at(work->to, work->count), memory_at(work->from, work->count), work->count);
}

/* Pageable memory is refused: with it the real call may block. */
CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    ENTER();
    return enqueue(hStream,
                   &(struct work){.run = run_copy, .to = dst, .from = src, .count = ByteCount});
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount)
{
    CUresult result = cuStreamSynchronize(NULL);
    memcpy(memory_at(dstDevice, ByteCount), srcHost, ByteCount);
    return result;
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount)
{
    CUresult result = cuStreamSynchronize(NULL);
    memcpy(dstHost, memory_at(srcDevice, ByteCount), ByteCount);
    return result;
}

static void run_fault(const struct work *work)
{
    (void)work;
    context_break();
}

void standin_fault(CUstream stream)
{
    enqueue(stream, &(struct work){.run = run_fault});
}

/* ---- Kernels ---- */

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER();
    REQUIRE((uintptr_t)image % 8 == 0 && *(const uint32_t *)image == FATBIN_MAGIC);
    *module = resource_create(1);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    return resource_destroy(hmod);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    ENTER();
    const struct kernel *kernel = standin_kernels;
    while (kernel->name && strcmp(kernel->name, name) != 0)
        kernel++;
    REQUIRE(hmod && kernel->name);
    *hfunc = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

static void run_kernel(const struct work *work)
{
    work->kernel->run(work->arguments, work->blocks, work->rows, work->threads);
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    ENTER();
    struct work work = {.run = run_kernel,
                        .kernel = (const struct kernel *)f,
                        .blocks = gridDimX,
                        .rows = gridDimY,
                        .threads = blockDimX};
    REQUIRE(gridDimX > 0 && gridDimY > 0 && gridDimY < 65536 && gridDimZ == 1);
    REQUIRE(blockDimX > 0 && blockDimX <= BLOCK_THREADS && blockDimY == 1 && blockDimZ == 1);
    REQUIRE(sharedMemBytes == 0 && !extra && work.kernel->argument_bytes <= sizeof work.arguments);
    memcpy(work.arguments, kernelParams[0], work.kernel->argument_bytes);
    multicasts_resolve();
    return enqueue(hStream, &work);
}
