/* Streams, events, launches and graphs. A queue is a thread that runs work in order. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/cuda/standin.h"

#define QUEUE_DEPTH 256    /* a caller blocks when it is full */
#define START_DELAY_US 100 /* so that work is never done when its call returns */
#define MOST_THREADS 4
#define MOST_KERNELS 16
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
    unsigned blocks, threads;
    void *arguments; /* its own copy */
    CUhostFn function;
};

/* Its work runs in the order of capture, which all dependencies allow. */
struct CUgraph_st {
    cuuint64_t id;
    CUstreamCaptureMode mode;
    size_t count;
    struct work *nodes;
};

struct CUfunc_st {
    const struct kernel *kernel;
    bool has_run;
};

struct CUmod_st {
    struct CUfunc_st functions[MOST_KERNELS];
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
    CUgraph capture; /* NULL if it is not in one */
    CUstream next_captured;
};

struct CUevent_st {
    struct mark mark;
    cuuint64_t capture; /* in which it was last recorded, or 0 */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct queue *_Atomic queues;
static struct CUstream_st default_streams[MAX_GPUS];
static _Atomic int global_captures;
static _Thread_local CUstreamCaptureMode capture_mode;
static _Thread_local CUstream capturing; /* where this thread's capture began */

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
        free(work->arguments);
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
    if (stream->capture) {
        CUgraph graph = stream->capture;
        REQUIRE((graph->nodes = reallocarray(graph->nodes, graph->count + 1, sizeof *work)));
        graph->nodes[graph->count++] = *work;
        return CUDA_SUCCESS;
    }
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

void capture_forbid(const char *call)
{
    if (capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
        (capturing || (capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && global_captures > 0)))
        violation("%s spoils a graph's capture", call);
}

void streams_drain(void)
{
    capture_forbid("a call that waits for the GPU");
    COUNT(synchronizations, 1);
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
    capture_forbid(__func__);
    COUNT(synchronizations, 1);
    await_mark(mark_now(hStream));
    return call_enter();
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
    CUgraph capture = resolve(hStream)->capture;
    pthread_mutex_lock(&lock);
    hEvent->mark = mark;
    hEvent->capture = capture ? capture->id : 0;
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent hEvent)
{
    ENTER();
    capture_forbid(__func__);
    pthread_mutex_lock(&lock);
    REQUIRE(!hEvent->capture);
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
    CUstream stream = resolve(hStream);
    if (hEvent->capture || stream->capture) {
        /* No dependency may cross the edge of a capture. */
        REQUIRE(capturing && hEvent->capture == capturing->capture->id);
        if (!stream->capture) {
            stream->capture = capturing->capture;
            stream->next_captured = capturing->next_captured;
            capturing->next_captured = stream;
        }
        return CUDA_SUCCESS;
    }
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
    REQUIRE(flags == CU_STREAM_WAIT_VALUE_GEQ);
    COUNT(host_callbacks, 1);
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
    COUNT(host_callbacks, 1);
    return cuMemsetD32Async(addr, value, 1, stream);
}

static void run_host_function(const struct work *work)
{
    work->function((void *)work->from);
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData)
{
    ENTER();
    COUNT(host_callbacks, 1);
    return enqueue(
        hStream,
        &(struct work){.run = run_host_function, .function = fn, .from = (uint64_t)userData});
}

static void run_copy(const struct work *work)
{
    if (memory_is_host(work->to) || memory_is_host(work->from))
        COUNT(host_bytes, work->count);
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

/* From pageable memory, so it may block. */
CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream)
{
    CUresult result = cuStreamSynchronize(hStream);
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
    streams_drain();
    COUNT(loads, 1);
    *module = resource_create(sizeof **module);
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
    *hfunc = &hmod->functions[kernel - standin_kernels];
    (*hfunc)->kernel = kernel;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc)
{
    ENTER();
    REQUIRE(hfunc && attrib == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    *pi = MOST_THREADS;
    return CUDA_SUCCESS;
}

static void run_kernel(const struct work *work)
{
    work->kernel->run(work->arguments, work->blocks, work->threads);
}

static struct work copy_work(struct work work)
{
    if (work.kernel) {
        void *arguments = malloc(work.kernel->argument_bytes);
        REQUIRE(arguments);
        work.arguments = memcpy(arguments, work.arguments, work.kernel->argument_bytes);
    }
    return work;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                        unsigned sharedMemBytes, CUstream hStream, void **kernelParams,
                        void **extra)
{
    ENTER();
    REQUIRE(gridDimX > 0 && gridDimY == 1 && gridDimZ == 1 && sharedMemBytes == 0 && !extra);
    REQUIRE(blockDimX > 0 && blockDimX <= MOST_THREADS && blockDimY == 1 && blockDimZ == 1);
    if (!f->has_run) { /* kernels are loaded lazily */
        streams_drain();
        COUNT(loads, 1);
        f->has_run = true;
    }
    COUNT(launches, 1);
    counts.largest_grid = gridDimX > counts.largest_grid ? gridDimX : counts.largest_grid;
    struct work work = copy_work((struct work){.run = run_kernel,
                                               .kernel = f->kernel,
                                               .blocks = gridDimX,
                                               .threads = blockDimX,
                                               .arguments = kernelParams[0]});
    multicasts_resolve();
    return enqueue(hStream, &work);
}

/* ---- Graphs ---- */

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    static _Atomic cuuint64_t last_id;
    REQUIRE(!capturing && !is_default(hStream) && mode != CU_STREAM_CAPTURE_MODE_RELAXED);
    capturing = resolve(hStream);
    capturing->capture = resource_create(sizeof *capturing->capture);
    *capturing->capture = (struct CUgraph_st){.id = ++last_id, .mode = mode};
    capturing->next_captured = NULL;
    global_captures += mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    REQUIRE(capturing && hStream == capturing);
    *phGraph = capturing->capture;
    global_captures -= (*phGraph)->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    for (; capturing; capturing = capturing->next_captured)
        capturing->capture = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus *captureStatus_out,
                                cuuint64_t *id_out, CUgraph *graph_out,
                                const CUgraphNode **dependencies_out,
#if CUDA_VERSION >= 13000
                                const CUgraphEdgeData **edgeData_out __attribute__((unused)),
#endif
                                size_t *numDependencies_out)
{
    ENTER();
    REQUIRE(!graph_out && !dependencies_out && !numDependencies_out);
    CUgraph capture = resolve(hStream)->capture;
    *captureStatus_out = capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    if (capture)
        *id_out = capture->id;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags)
{
    ENTER();
    CUgraph copy = resource_create(sizeof *copy);
    REQUIRE(flags == 0 && (copy->nodes = calloc(hGraph->count + 1, sizeof *copy->nodes)));
    for (; copy->count < hGraph->count; copy->count++)
        copy->nodes[copy->count] = copy_work(hGraph->nodes[copy->count]);
    *phGraphExec = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream hStream)
{
    REQUIRE(hGraphExec && resolve(hStream));
    return call_enter();
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    ENTER();
    CUgraph graph = (CUgraph)hGraphExec;
    for (size_t i = 0; i < graph->count; i++) {
        struct work work = copy_work(graph->nodes[i]);
        enqueue(hStream, &work);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    for (size_t i = 0; i < hGraph->count; i++)
        free(hGraph->nodes[i].arguments);
    free(hGraph->nodes);
    return resource_destroy(hGraph);
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    return cuGraphDestroy((CUgraph)hGraphExec);
}
