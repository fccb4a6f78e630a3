/* Calls that fail. Each must name its cause, let the stream run on, and leave nothing behind. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/integration/cuda/check/check.h"
#include "topo/base/array.h"

static const struct trial usual = {ALLREDUCE, CT_FLOAT32, CT_SUM, .count = 3000};

void warm_up(struct rank *rank)
{
    CT(trial_queue(rank, usual, rank->stream, NULL));
    trials_check();
    ranks_meet();
}

static ct_status outcome(struct rank *rank, struct trial trial)
{
    ct_request *request;
    ct_status status = trial_queue(rank, trial, rank->stream, &request);
    return status == CT_OK ? ct_wait(request) : status;
}

void expect_error(ct_status status, ct_status expected, const char *text)
{
    if (status != expected || !strstr(ct_last_error(), text))
        rank_fail(__FILE__, __LINE__, "status %d (%s), but expected %d (%s)", status,
                  ct_last_error(), expected, text);
}

static bool is_last(const struct rank *rank)
{
    return rank->rank == rank->size - 1;
}

static void end_together(struct rank *rank)
{
    CU(cuStreamSynchronize(rank->stream));
    ranks_meet();
}

/* The last rank never comes, and the others have a collective and a message waiting for it. */
void test_abort(struct rank *rank)
{
    ct_request *collective, *message;
    warm_up(rank);
    if (!is_last(rank)) {
        CT(trial_queue(rank, usual, rank->stream, &collective));
        CT(ct_recv(rank->group, device_take(4), 1, CT_INT32, rank->size - 1,
                   &(ct_options){.memory = CT_CUDA_MEMORY, .request = &message}));
    }
    ranks_meet();
    if (is_last(rank)) {
        usleep(100000);
        ct_group_abort(rank->group, "enough");
    } else {
        expect_error(ct_wait(collective), CT_ERROR_ABORTED, "enough");
        expect_error(ct_wait(message), CT_ERROR_ABORTED, "enough");
    }
    expect_error(outcome(rank, usual), CT_ERROR_ABORTED, "enough");
    CU(cuCtxSynchronize());
    ranks_meet();
}

/* Once a wait has been given up, no later kernel may write: its result would be made of nothing. */
void test_abort_spoils_no_result(struct rank *rank)
{
    warm_up(rank);
    uint32_t *values = pinned_take(2 * sizeof *values);
    values[0] = 1, values[1] = 77;
    if (!is_last(rank))
        CT(ct_allreduce(rank->group, values, values + 1, 1, CT_UINT32, CT_SUM,
                        &(ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream}));
    ranks_meet();
    ct_group_abort(rank->group, "enough");
    end_together(rank);
    EXPECT(values[1] == 77);
}

/* The survivors go on in a smaller group, on the same stream. */
void test_death(struct rank *rank)
{
    warm_up(rank);
    if (is_last(rank))
        _exit(0);
    ct_request *request;
    ct_options options = {.memory = CT_CUDA_MEMORY, .stream = rank->stream, .request = &request};
    void *data = device_take(4000);
    ct_status status = ct_allreduce(rank->group, data, data, 1000, CT_INT32, CT_SUM, &options);
    expect_error(status == CT_OK ? ct_wait(request) : status, CT_ERROR_PEER, "gone");
    EXPECT(ct_group_failed_rank(rank->group) == rank->size - 1);
    ct_group *broken = rank->group;
    CT(ct_group_shrink(broken, &rank->group));
    ct_group_destroy(broken);
    CT(trial_queue(rank, usual, rank->stream, NULL));
    trials_check();
}

void test_deadline(struct rank *rank)
{
    warm_up(rank);
    if (!is_last(rank)) {
        expect_error(outcome(rank, usual), CT_ERROR_DEADLINE, "allreduce");
        EXPECT(ct_group_failed_rank(rank->group) == rank->size - 1);
    }
    end_together(rank);
}

/* The sizes are so close that the GPUs pass all their barriers. */
void test_mismatch(struct rank *rank)
{
    struct trial trial = usual;
    warm_up(rank);
    trial.count += is_last(rank);
    expect_error(outcome(rank, trial), CT_ERROR_MISMATCH, "3001 x float32");
    end_together(rank);
}

void test_host_against_device(struct rank *rank)
{
    static float data[3000];
    warm_up(rank);
    ct_status status =
        is_last(rank) ? ct_allreduce(rank->group, data, data, usual.count, CT_FLOAT32, CT_SUM, NULL)
                      : outcome(rank, usual);
    expect_error(status, CT_ERROR_MISMATCH, "CUDA");
    end_together(rank);
}

/* Rank 0 sends the last rank more than it expects. The others may finish before they hear of it. */
void test_uneven_alltoallv(struct rank *rank)
{
    size_t sent[MAX_RANKS] = {0}, received[MAX_RANKS] = {0};
    ct_request *request;
    warm_up(rank);
    sent[rank->size - 1] = rank->rank == 0 ? 50000 : 0;
    received[0] = is_last(rank) ? 10 : 0;
    ct_status status = ct_alltoallv(
        rank->group, device_take(50000), sent, NULL, device_take(10), received, NULL, CT_INT8,
        &(ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream, .request = &request});
    status = status == CT_OK ? ct_wait(request) : status;
    expect_error(status == CT_OK ? ct_barrier(rank->group, NULL) : status, CT_ERROR_MISMATCH,
                 "alltoallv");
    end_together(rank);
}

/* Rank 0 launches a graph on two streams at once, and its peer comes to neither. */
void test_unordered_graph(struct rank *rank)
{
    ct_options options = {.memory = CT_CUDA_MEMORY, .stream = rank->stream};
    CUgraph graph;
    CUgraphExec runnable[2];
    warm_up(rank);
    if (rank->rank == 0) {
        CU(cuStreamBeginCapture(rank->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CT(ct_barrier(rank->group, &options));
        CU(cuStreamEndCapture(rank->stream, &graph));
        for (int i = 0; i < 2; i++)
            CU(cuGraphInstantiate(&runnable[i], graph, 0));
        CU(cuGraphLaunch(runnable[0], rank->stream));
        CU(cuGraphLaunch(runnable[1], NULL));
        CU(cuCtxSynchronize());
        expect_error(ct_barrier(rank->group, &options), CT_ERROR_MISMATCH,
                     "two collectives of one");
    }
    ranks_meet();
}

/* The program's own kernel faults, so the stream never gets to the collective. */
void test_gpu_fault(struct rank *rank)
{
    void (*fault)(CUstream) = standin_function("standin_fault");
    ct_request *request;
    warm_up(rank);
    uint32_t *barrier = pinned_take(sizeof *barrier);
    *barrier = 0;
    if (is_last(rank)) {
        CU(cuStreamWaitValue32(rank->stream, (CUdeviceptr)barrier, 1, 0));
        fault(rank->stream);
    }
    CT(trial_queue(rank, usual, rank->stream, &request));
    ranks_meet();
    __atomic_store_n(barrier, 1, __ATOMIC_RELEASE);
    expect_error(ct_wait(request), CT_ERROR_SYSTEM,
                 "lost its GPU: cuEventQuery: CUDA_ERROR_ILLEGAL_ADDRESS");
    EXPECT(ct_group_failed_rank(rank->group) == rank->size - 1);
    ranks_meet();
}

/* Rank 0's n-th driver call fails. Then either the ranks fall back and all results are right, or
 * all get an error. */
void test_failing_call(struct rank *rank)
{
    static const struct trial trials[] = {{ALLREDUCE, CT_FLOAT32, CT_SUM, .count = 1500},
                                          {ALLTOALLV, CT_INT8, CT_SUM, .count = 100}};
    int (*resources)(void) = standin_function("standin_resources");
    pinned_take(0);
    int before = resources();
    ct_status status = CT_OK;
    rank->calls_until_failure = rank->rank == 0 ? rank->attempt : 0;
    for (size_t i = 0; status == CT_OK && i < ARRAY_LENGTH(trials); i++)
        status = outcome(rank, trials[i]);
    status = status == CT_OK ? ct_barrier(rank->group, NULL) : status;
    if (status == CT_OK)
        trials_check();
    else
        EXPECT(ct_group_failed_rank(rank->group) == 0 &&
               strstr(ct_last_error(), "CUDA_ERROR_UNKNOWN"));
    end_together(rank);
    ct_group_destroy(rank->group);
    rank->group = NULL;
    EXPECT(resources() == before);
    ranks_meet();
    if (rank->calls_until_failure > 0)
        _exit(SWEPT);
}

static void expect_refusal(struct rank *rank, void *input, void *output, CUstream stream,
                           const char *text)
{
    ct_options options = {.memory = CT_CUDA_MEMORY, .stream = stream};
    expect_error(ct_allreduce(rank->group, input, output, 1, CT_INT32, CT_SUM, &options),
                 CT_ERROR_ARGUMENT, text);
}

static void refuse_another_gpu(struct rank *rank, void *device)
{
    int gpus;
    CUcontext other;
    CUdeviceptr foreign;
    CU(cuDeviceGetCount(&gpus));
    if (gpus == 1)
        return;
    CU(cuDevicePrimaryCtxRetain(&other, (rank->gpu + 1) % gpus));
    CU(cuCtxPushCurrent(other));
    CU(cuMemAlloc(&foreign, 4));
    expect_refusal(rank, device, device, NULL, "that this group first used");
    CU(cuCtxPopCurrent(&other));
    expect_refusal(rank, device, (void *)foreign, rank->stream, "the output is on GPU");
}

void test_bad_arguments(struct rank *rank)
{
    static const char *const bad_sizes[] = {"lots", "-1M", "2G", "1K", "nan", "32KK"};
    static const char *const bad_settings[][2] = {{"COLL_TOPO_CUDA_BLOCKS", "33"},
                                                  {"COLL_TOPO_CUDA_BLOCKS", "1"},
                                                  {"COLL_TOPO_CUDA_PEERS", "yes"},
                                                  {"COLL_TOPO_CUDA_NVLS", "far"}};
    int host = 0;
    void *device = device_take(4);
    CUcontext context;
    CUgraph graph;
    CU(cuCtxPopCurrent(&context));
    expect_refusal(rank, device, device, NULL, "cudaSetDevice");
    CU(cuCtxPushCurrent(context));
    for (size_t i = 0; i < ARRAY_LENGTH(bad_sizes); i++) {
        setenv("COLL_TOPO_CUDA_BUFFER", bad_sizes[i], 1);
        expect_refusal(rank, device, device, rank->stream, "COLL_TOPO_CUDA_BUFFER");
    }
    setenv("COLL_TOPO_CUDA_BUFFER", "", 1);
    for (size_t i = 0; i < ARRAY_LENGTH(bad_settings); i++) {
        setenv(bad_settings[i][0], bad_settings[i][1], 1);
        expect_refusal(rank, device, device, rank->stream, bad_settings[i][0]);
        unsetenv(bad_settings[i][0]);
    }
    CU(cuStreamBeginCapture(rank->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    expect_refusal(rank, device, device, rank->stream, "cannot hold a group's set-up");
    CU(cuStreamEndCapture(rank->stream, &graph));
    /* Rank 0's value holds. */
    setenv("COLL_TOPO_CUDA_BUFFER", rank->rank == 0 ? "16k" : "0.5M", 1);
    warm_up(rank);
    expect_refusal(rank, &host, device, rank->stream, "the input");
    expect_refusal(rank, device, &host, rank->stream, "is not CUDA memory");
    refuse_another_gpu(rank, device);
    CU(cuStreamBeginCapture(rank->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    ct_request *request;
    ct_options options = {.memory = CT_CUDA_MEMORY, .stream = rank->stream, .request = &request};
    expect_error(ct_barrier(rank->group, &options), CT_ERROR_ARGUMENT, "cannot have a request");
    CU(cuStreamEndCapture(rank->stream, &graph));
    ct_message messages[] = {{device, 1, CT_INT32}, {device, 1, CT_INT32, .peer = rank->size}};
    expect_error(ct_batch(rank->group, messages, 2, &options), CT_ERROR_ARGUMENT, "no rank 2");
    expect_error(ct_batch(rank->group, messages, 1, NULL), CT_ERROR_ARGUMENT, "takes CUDA memory");
    warm_up(rank);
}

/* The library's first call is cuInit(). */
void test_unusable_driver(struct rank *rank)
{
    rank->calls_until_failure = is_last(rank);
    expect_error(outcome(rank, usual), CT_ERROR_UNSUPPORTED, "cuInit");
    end_together(rank);
}
