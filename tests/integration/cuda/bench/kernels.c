/* The kernels on one GPU's own memory, beside the driver's copy. All count bytes read and written.
 */
#include "runtime/coll/cuda/gpu/gpu.h"
#include "runtime/reduce/reduce.h"
#include "tests/integration/cuda/bench/bench.h"

#define MOST_SOURCES 8
#define CALLS 10
#define TARGET_PERCENT 90

struct setup {
    struct gpu gpu;
    size_t bytes;
    struct reduce_arguments reduce; /* with no sources, the move kernel runs instead */
};

static void queue_copy(void *context)
{
    struct setup *setup = context;
    CU(cuMemcpyAsync(setup->reduce.to, setup->reduce.from[0], setup->bytes, setup->gpu.stream));
}

static void queue_kernel(void *context)
{
    struct setup *setup = context;
    struct moves moves = {.gpu = &setup->gpu};
    if (setup->reduce.count > 0) {
        gpu_reduce(&setup->gpu, &setup->reduce, REACH_GPUS);
    } else {
        moves_add(&moves, setup->reduce.to, setup->reduce.from[0], setup->bytes);
        moves_flush(&moves);
    }
    if (setup->gpu.failed)
        rank_fail(__FILE__, __LINE__, "%s", setup->gpu.error.text);
}

static void measure(struct rank *rank, struct setup *setup, int sources, ct_type type, ct_op op)
{
    struct contestant pair[] = {{queue_kernel, setup}, {queue_copy, setup}};
    setup->reduce.count = sources;
    setup->reduce.type = type;
    setup->reduce.op = op;
    race(rank, pair, 2, CALLS);
    double kernel = (sources ? sources + 1 : 2) * (double)setup->bytes / pair[0].seconds / 1e9;
    double copy = 2 * (double)setup->bytes / pair[1].seconds / 1e9, percent = 100 * kernel / copy;
    const char *verdict = percent >= TARGET_PERCENT ? "met" : "missed";
    if (standin_function("standin_fail"))
        verdict = "(stand-in: means nothing)";
    printf("%-8s %-9s %7d %11.1f %11.1f %6.0f%%  %s\n", sources ? op_name(op) : "move",
           sources ? type_name(type) : "-", sources ? sources : 1, kernel, copy, percent, verdict);
}

void bench_kernels(struct rank *rank)
{
    struct setup setup = {.bytes = largest_bytes()};
    struct error error;
    char name[128];
    CUcontext context;
    CUdeviceptr memory;
    CU(cuDeviceGetName(name, sizeof name, rank->gpu));
    CU(cuCtxGetCurrent(&context));
    if (driver_open(&error) || gpu_open(&setup.gpu, context, &error))
        rank_fail(__FILE__, __LINE__, "%s", error.text);
    setup.gpu.stream = rank->stream;
    CU(cuMemAlloc(&memory, (MOST_SOURCES + 1) * setup.bytes));
    CU(cuMemsetD32Async(memory, 0x3c013c02, MOST_SOURCES * setup.bytes / 4, rank->stream));
    for (int source = 0; source < MOST_SOURCES; source++)
        setup.reduce.from[source] = memory + source * setup.bytes;
    setup.reduce.to = memory + MOST_SOURCES * setup.bytes;
    setup.reduce.bytes = setup.bytes;

    printf("\nKernels on %s, %zu bytes a buffer. Target: %d%% of a device-to-device copy.\n", name,
           setup.bytes, TARGET_PERCENT);
    printf("%-8s %-9s %7s %11s %11s %7s\n", "kernel", "type", "sources", "GB/s", "copy GB/s",
           "ratio");
    measure(rank, &setup, 0, CT_UINT8, CT_SUM);
    for (ct_type type = 0; type < TYPE_COUNT; type++) {
        measure(rank, &setup, 2, type, CT_SUM);
        measure(rank, &setup, MOST_SOURCES, type, CT_SUM);
        measure(rank, &setup, MOST_SOURCES, type, CT_MAX);
    }
    gpu_close(&setup.gpu);
}
