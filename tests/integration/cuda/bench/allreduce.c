/* Allreduce on all of this machine's GPUs, beside NCCL where that is installed. */
#include <dlfcn.h>

#include "tests/integration/cuda/bench/bench.h"
#include "topo/base/clock.h"

#define ENQUEUE_TARGET_US 10

struct setup {
    struct rank *rank;
    void *input, *output;
    size_t count;
};

#if __has_include(<nccl.h>)
#include <nccl.h>

static ncclComm_t communicator;
static __typeof__(ncclAllReduce) *nccl_allreduce;

static bool nccl_start(struct rank *rank)
{
    ncclUniqueId id = {0}, ids[MAX_RANKS];
    void *library = standin_function("standin_fail") ? NULL : dlopen("libnccl.so.2", RTLD_NOW);
    if (!library)
        return false;
    __typeof__(ncclGetUniqueId) *get_id = dlsym(library, "ncclGetUniqueId");
    __typeof__(ncclCommInitRank) *join = dlsym(library, "ncclCommInitRank");
    nccl_allreduce = dlsym(library, "ncclAllReduce");
    EXPECT(get_id && join && nccl_allreduce);
    EXPECT(rank->rank > 0 || get_id(&id) == ncclSuccess);
    ranks_allgather(rank, &id, ids, sizeof id);
    EXPECT(join(&communicator, rank->size, ids[0], rank->rank) == ncclSuccess);
    return true;
}

static void queue_nccl(void *context)
{
    const struct setup *setup = context;
    EXPECT(nccl_allreduce(setup->input, setup->output, setup->count, ncclFloat32, ncclSum,
                          communicator, setup->rank->stream) == ncclSuccess);
}
#else
#define nccl_start(rank) false
#define queue_nccl NULL
#endif

static void queue_ours(void *context)
{
    const struct setup *setup = context;
    CT(ct_allreduce(setup->rank->group, setup->input, setup->output, setup->count, CT_FLOAT32,
                    CT_SUM,
                    &(ct_options){.memory = CT_CUDA_MEMORY, .stream = setup->rank->stream}));
}

static void expect_sum(const struct setup *setup)
{
    float last;
    CU(cuMemcpyDtoH(&last, (CUdeviceptr)((float *)setup->output + setup->count - 1), sizeof last));
    EXPECT(last == (float)setup->rank->size);
}

/* Too few calls to fill the driver's queue, so only the host's time counts. */
void bench_enqueue(struct rank *rank)
{
    const int calls = 200;
    CUdeviceptr memory;
    CU(cuMemAlloc(&memory, sizeof(float)));
    struct setup setup = {rank, (void *)memory, (void *)memory, 1};
    queue_ours(&setup);
    CU(cuStreamSynchronize(rank->stream));
    int64_t start = clock_now();
    for (int call = 0; call < calls; call++)
        queue_ours(&setup);
    double microseconds = (double)(clock_now() - start) / MICROSECOND / calls;
    CU(cuStreamSynchronize(rank->stream));
    if (rank->rank == 0)
        printf("\nEnqueueing a call takes %.1f us. Target: %d us%s.\n", microseconds,
               ENQUEUE_TARGET_US,
               standin_function("standin_fail") ? " (stand-in: means nothing)" : "");
}

void bench_allreduce(struct rank *rank)
{
    const unsigned one = 0x3f800000;
    size_t largest = largest_bytes();
    CUdeviceptr memory;
    CU(cuMemAlloc(&memory, 3 * largest));
    CU(cuMemsetD32Async(memory, one, largest / sizeof(float), rank->stream));
    bool has_nccl = nccl_start(rank);
    if (rank->rank == 0)
        printf("\nAllreduce of float32 on %d GPUs%s.\n%12s %10s %12s %10s %12s %9s\n", rank->size,
               has_nccl ? "" : ", without NCCL", "bytes", "us", "busbw GB/s", "NCCL us",
               "busbw GB/s", "speed-up");
    for (size_t bytes = 1024; bytes <= largest; bytes *= 4) {
        struct setup ours = {rank, (void *)memory, (void *)(memory + largest),
                             bytes / sizeof(float)};
        struct setup theirs = ours;
        theirs.output = (void *)(memory + 2 * largest);
        struct contestant pair[] = {{queue_ours, &ours}, {queue_nccl, &theirs}};
        race(rank, pair, 1 + has_nccl, bytes < 1 << 22 ? 200 : 20);
        expect_sum(&ours);
        if (rank->rank > 0)
            continue;
        double gigabytes = 2.0 * (rank->size - 1) / rank->size * (double)bytes / 1e9;
        printf("%12zu %10.1f %12.2f", bytes, pair[0].seconds * 1e6, gigabytes / pair[0].seconds);
        if (has_nccl)
            printf(" %10.1f %12.2f %8.2fx", pair[1].seconds * 1e6, gigabytes / pair[1].seconds,
                   pair[1].seconds / pair[0].seconds);
        putchar('\n');
    }
}
