/* What a call costs, as the stand-in counts it, and calls in graphs. */
#include <string.h>

#include "tests/integration/cuda/check/check.h"
#include "tests/support/cuda/standin.h"
#include "topo/base/array.h"

#define MOST_MULTIPROCESSORS 32

static struct standin_counts take_counts(void)
{
    struct standin_counts (*take)(void) = standin_function("standin_take_counts");
    return take();
}

static void set_up(struct rank *rank)
{
    pinned_take(0);
    CT(ct_barrier(rank->group, &(ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream}));
    CU(cuStreamSynchronize(rank->stream));
    take_counts();
}

/* Of the one call that has been queued since the last count. */
static struct standin_counts expect_one_launch(struct rank *rank)
{
    struct standin_counts call = take_counts();
    EXPECT(call.launches == 1 && call.largest_grid <= MOST_MULTIPROCESSORS);
    EXPECT(call.host_callbacks == 0 && call.allocations == 0 && call.loads == 0);
    EXPECT(call.synchronizations == 0);
    CU(cuStreamSynchronize(rank->stream));
    struct standin_counts later = take_counts();
    EXPECT(later.launches == 0 && later.allocations == 0 && later.host_callbacks == 0);
    call.host_bytes += later.host_bytes;
    call.flushes += later.flushes;
    return call;
}

static struct standin_counts cost_of(struct rank *rank, enum collective collective, size_t count)
{
    struct trial trial = {collective, CT_INT32, CT_SUM, count, .root = 1};
    CT(trial_run(rank, trial, device_take(trial_bytes(rank, trial))));
    return expect_one_launch(rank);
}

/* Round a ring, with the ranks so many apart. */
static struct standin_counts cost_of_messages(struct rank *rank, int distance, size_t count)
{
    ct_message pair[] = {
        {device_take(count), count, CT_INT8, (rank->rank + rank->size - distance) % rank->size},
        {device_take(count), count, CT_INT8, (rank->rank + distance) % rank->size, .sending = 1}};
    CT(ct_batch(rank->group, pair, 2,
                &(ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream}));
    return expect_one_launch(rank);
}

/* The kernels are kept from hearing the host, so one that needed it would hang. */
void test_costs_in_a_domain(struct rank *rank)
{
    static const size_t counts[] = {1, 20000};
    void (*hide_host)(bool) = standin_function("standin_hide_host");
    set_up(rank);
    hide_host(true);
    for (enum collective collective = 0; collective < SEND_RECV; collective++)
        for (size_t i = 0; i < ARRAY_LENGTH(counts); i++)
            EXPECT(cost_of(rank, collective, counts[i]).host_bytes == 0);
    EXPECT(cost_of(rank, ALLREDUCE, 20000).largest_grid == MOST_MULTIPROCESSORS);
    EXPECT(cost_of_messages(rank, 1, 100000).host_bytes == 0);
    hide_host(false);
}

/* On two hosts with two ranks each. A rank's slice goes out and comes in once. */
void test_costs_with_staging(struct rank *rank)
{
    const size_t count = 16384, bytes = count * sizeof(int32_t);
    set_up(rank);
    for (enum collective collective = 0; collective < SEND_RECV; collective++)
        cost_of(rank, collective, 3000);
    EXPECT(cost_of(rank, ALLREDUCE, count).host_bytes == 2 * (bytes / 2));
    EXPECT(cost_of_messages(rank, 2, bytes).host_bytes == 2 * bytes);
}

void test_costs_with_gpudirect(struct rank *rank)
{
    set_up(rank);
    for (enum collective collective = 0; collective < SEND_RECV; collective++) {
        struct standin_counts cost = cost_of(rank, collective, 3000);
        size_t lengths = collective == ALLTOALLV ? 2 * sizeof(uint64_t) * rank->size : 0;
        EXPECT(cost.host_bytes == lengths && (cost.flushes > 0) == (collective != BARRIER));
    }
    struct standin_counts cost = cost_of_messages(rank, 2, 600000);
    EXPECT(cost.host_bytes == 0 && cost.flushes > 0);
}

/* ---- Graphs ---- */

struct recording {
    struct trial trial;
    char *memory;
};

/* The second stream joins the capture, and only the group orders its calls with the first's. */
static CUgraphExec capture(struct rank *rank, const struct recording *calls, size_t count,
                           const ct_message *messages)
{
    struct rank other = *rank;
    CUevent event;
    CUgraph graph;
    CUgraphExec runnable;
    CU(cuStreamCreate(&other.stream, CU_STREAM_NON_BLOCKING));
    CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    CU(cuStreamBeginCapture(rank->stream, rank->is_thread ? CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
                                                          : CU_STREAM_CAPTURE_MODE_GLOBAL));
    CU(cuEventRecord(event, rank->stream));
    CU(cuStreamWaitEvent(other.stream, event, 0));
    for (size_t i = 0; i < count; i++)
        CT(trial_run(i % 2 ? &other : rank, calls[i].trial, calls[i].memory));
    CU(cuEventRecord(event, other.stream));
    CU(cuStreamWaitEvent(rank->stream, event, 0));
    CT(ct_batch(rank->group, messages, 2,
                &(ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream}));
    CU(cuStreamEndCapture(rank->stream, &graph));
    CU(cuGraphInstantiate(&runnable, graph, 0));
    CU(cuGraphUpload(runnable, rank->stream));
    CU(cuGraphDestroy(graph));
    CU(cuEventDestroy(event));
    CU(cuStreamDestroy(other.stream));
    return runnable;
}

/* Every collective, small and large, and messages. Each replay has new inputs, and ordinary calls
 * come between the replays. */
void test_graph(struct rank *rank)
{
    enum {
        WORDS = 5000
    };
    struct recording calls[2 * SEND_RECV];
    int previous = (rank->rank + rank->size - 1) % rank->size;
    CUdeviceptr memory;
    CU(cuMemAlloc(&memory, 4 << 20));
    ct_message ring[] = {{(void *)memory, WORDS, CT_UINT32, previous},
                         {(uint32_t *)memory + WORDS, WORDS, CT_UINT32,
                          (rank->rank + 1) % rank->size, .sending = 1}};
    char *next = (char *)memory + 2 * WORDS * sizeof(uint32_t);
    for (size_t i = 0; i < ARRAY_LENGTH(calls); i++) {
        calls[i] =
            (struct recording){{i / 2, CT_FLOAT32, CT_SUM, i % 2 ? 1500 : 3, .root = 1}, next};
        next += roundup(trial_bytes(rank, calls[i].trial), 256);
    }
    CT(trial_queue(rank, calls[0].trial, rank->stream, NULL));
    trials_check();
    CUgraphExec graph = capture(rank, calls, ARRAY_LENGTH(calls), ring);
    ranks_meet();
    for (uint32_t replay = 0; replay < 3; replay++) {
        uint32_t *seen = pinned_take(WORDS * sizeof *seen);
        size_t entries[ARRAY_LENGTH(calls)];
        for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
            entries[i] = trial_fill(rank, calls[i].trial, calls[i].memory, rank->stream);
        CU(cuMemsetD32Async((CUdeviceptr)ring[1].buffer, 10 * rank->rank + replay, WORDS,
                            rank->stream));
        CU(cuGraphLaunch(graph, rank->stream));
        for (size_t i = 0; i < ARRAY_LENGTH(calls); i++)
            trial_collect(entries[i], calls[i].memory, rank->stream);
        CU(cuMemcpyAsync((CUdeviceptr)seen, memory, WORDS * sizeof *seen, rank->stream));
        if (replay == 1)
            CT(trial_queue(rank, calls[1].trial, rank->stream, NULL));
        trials_check();
        expect_words(seen, WORDS, 10 * previous + replay);
    }
    ranks_meet();
    CU(cuGraphExecDestroy(graph));
}
