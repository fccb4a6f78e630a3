/* Calls that succeed. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/adapter.h"
#include "runtime/reduce/reduce.h"
#include "tests/integration/cuda/check/check.h"
#include "topo/base/array.h"

static const enum collective reductions[] = {ALLREDUCE, REDUCE_SCATTER, REDUCE, REDUCE_SCATTERV};

static bool applies(ct_op op, ct_type type)
{
    return type_is_floating(type) ? op < CT_AND : op != CT_SCALED_SUM;
}

/* Each size on each collective. Types, operations, roots and placings turn at different rates. */
void test_collectives(struct rank *rank)
{
    static const size_t sizes[] = {0, 8, 1000, 5003, 70001};
    static const ct_type types[] = {CT_FLOAT32,  CT_INT8,    CT_FLOAT16, CT_INT64,
                                    CT_BFLOAT16, CT_FLOAT32, CT_UINT16};
    static const ct_op ops[] = {CT_SUM, CT_AVERAGE, CT_SCALED_SUM, CT_MAX};
    int turn = 0;
    for (enum collective collective = 0; collective < SEND_RECV; collective++)
        for (size_t i = 0; i < 2 * ARRAY_LENGTH(sizes); i++, turn++) {
            ct_type type = types[turn % ARRAY_LENGTH(types)];
            ct_op op = ops[turn / 3 % ARRAY_LENGTH(ops)];
            size_t bytes = sizes[i / 2] / (collective_is_vector(collective) || i < 8 ? 1 : 3);
            struct trial trial = {.collective = collective,
                                  .type = type,
                                  .op = applies(op, type) ? op : CT_SUM,
                                  .count = bytes / type_size(type),
                                  .root = (turn + turn / 2) % rank->size,
                                  .in_place = i % 2,
                                  .misalignment = turn % 3 == 0};
            CT(trial_queue(rank, trial, rank->stream, NULL));
        }
    trials_check();
}

static void try_all_arithmetic(struct rank *rank, enum values values, size_t bytes)
{
    int turn = 0;
    for (ct_type type = 0; type < TYPE_COUNT; type++)
        for (ct_op op = 0; op < OP_COUNT; op++) {
            if (!applies(op, type))
                continue;
            struct trial trial = {.collective = reductions[turn++ % 2],
                                  .type = type,
                                  .op = op,
                                  .count = bytes / type_size(type),
                                  .values = values};
            CT(trial_queue(rank, trial, rank->stream, NULL));
        }
    trials_check();
}

void test_arithmetic(struct rank *rank)
{
    try_all_arithmetic(rank, EXACT_VALUES, 3001);
}

/* NaNs, infinities, signed zeros, subnormals and every rounding, to the bit. */
void test_reproducible(struct rank *rank)
{
    try_all_arithmetic(rank, ANY_BITS, 8001 / rank->size);
    for (size_t i = 0; i < ARRAY_LENGTH(reductions); i++) {
        struct trial trial = {reductions[i], CT_FLOAT32, CT_SUM, 3001, .values = ANY_BITS};
        CT(trial_queue(rank, trial, rank->stream, NULL));
    }
    trials_check();
}

/* More than a slot of the default size. */
void test_large(struct rank *rank)
{
    struct trial trial = {ALLREDUCE, CT_INT64, CT_SUM, .count = 4300001, .in_place = true};
    CT(trial_queue(rank, trial, rank->stream, NULL));
    trials_check();
}

static void expect_no_overtaking(struct rank *rank)
{
    ct_options held = {.memory = CT_CUDA_MEMORY, .stream = rank->stream},
               idle = {.memory = CT_CUDA_MEMORY};
    uint32_t *words = pinned_take(4 * sizeof *words), *go = words, *input = words + 1,
             *second = words + 3;
    *go = *second = 0, *input = 1;
    CT(ct_barrier(rank->group, &held));
    CU(cuStreamWaitValue32(rank->stream, (CUdeviceptr)go, 1, 0));
    CT(ct_allreduce(rank->group, input, words + 2, 1, CT_UINT32, CT_SUM, &held));
    CT(ct_allreduce(rank->group, input, second, 1, CT_UINT32, CT_SUM, &idle));
    ranks_meet();
    usleep(500000);
    bool overtook = __atomic_load_n(second, __ATOMIC_ACQUIRE) != 0;
    EXPECT(!overtook);
    ranks_meet();
    __atomic_store_n(go, 1, __ATOMIC_RELEASE);
}

/* Nothing but the group orders these streams. The default one is among them. */
void test_two_streams(struct rank *rank)
{
    expect_no_overtaking(rank);
    for (int turn = 0; turn < 16; turn++) {
        struct trial trial = {ALLREDUCE, CT_INT32, CT_SUM, .count = turn % 2 ? 100 : 20000};
        CT(trial_queue(rank, trial, turn % 2 ? NULL : rank->stream, NULL));
    }
    trials_check();
}

void test_two_groups(struct rank *rank)
{
    struct rank half = *rank;
    CT(ct_group_split(rank->group, rank->rank % 2, -rank->rank, &half.group));
    for (int turn = 0; turn < 8; turn++) {
        struct trial trial = {reductions[turn / 2], CT_INT32, CT_SUM, .count = 5000};
        CT(trial_queue(turn % 2 ? rank : &half, trial, turn % 2 ? NULL : rank->stream, NULL));
    }
    trials_check();
    ct_group_destroy(half.group);
}

/* More calls than any queue holds, and no wait before the group is destroyed. */
void test_far_ahead(struct rank *rank)
{
    ct_options options = {.memory = CT_CUDA_MEMORY, .stream = rank->stream};
    uint32_t *value = pinned_take(sizeof *value), *device = device_take(sizeof *value),
             expected = 1;
    CU(cuMemsetD32Async((CUdeviceptr)device, expected, 1, rank->stream));
    for (int turn = 0; turn < 1200; turn++, expected *= rank->size)
        CT(ct_allreduce(rank->group, device, device, 1, CT_UINT32, CT_SUM, &options));
    ct_group_destroy(rank->group);
    rank->group = NULL;
    CU(cuMemcpyAsync((CUdeviceptr)value, (CUdeviceptr)device, sizeof *value, rank->stream));
    CU(cuStreamSynchronize(rank->stream));
    EXPECT(*value == expected);
}

/* A rank destroys its group as soon as it has its own result, while a slow one still reads. */
void test_leaving_at_once(struct rank *rank)
{
    enum {
        PART = 2000
    };
    const uint32_t one = 0x3f800000;
    float *input = device_take(rank->size * PART * sizeof(float)),
          *output = pinned_take(PART * sizeof(float));
    CU(cuMemsetD32Async((CUdeviceptr)input, one, rank->size * PART, rank->stream));
    CT(ct_reduce_scatter(rank->group, input, output, PART, CT_FLOAT32, CT_SUM,
                         &(ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream}));
    ct_group_destroy(rank->group);
    rank->group = NULL;
    CU(cuStreamSynchronize(rank->stream));
    for (int i = 0; i < PART; i++)
        EXPECT(output[i] == (float)rank->size);
}

/* Only the MPI adapter makes this call. The parts lie in reverse order, and one is empty. */
void test_uneven_allgather(struct rank *rank)
{
    struct adapter_group adapter = {0};
    ct_group_config config = {rank->rank,
                              rank->size,
                              ranks_allgather,
                              .context = rank,
                              .flags = CT_GROUP_UNDER_MPI,
                              .reserved = {&adapter}};
    ct_group *group;
    CT(ct_group_create(&config, &group));
    for (size_t unit = 1; unit < 5000; unit += 3000) {
        size_t counts[MAX_RANKS], offsets[MAX_RANKS], total = 0;
        for (int peer = rank->size; peer-- > 0; total += counts[peer]) {
            counts[peer] = peer * unit;
            offsets[peer] = total;
        }
        uint32_t *input = pinned_take(total * sizeof *input),
                 *all = pinned_take(total * sizeof *all);
        for (size_t i = 0; i < counts[rank->rank]; i++)
            input[i] = (1U << 31) + offsets[rank->rank] + i;
        struct call call = {ALLGATHER,
                            CT_UINT32,
                            .input = input,
                            .output = all,
                            .output_counts = counts,
                            .output_offsets = offsets};
        CT(adapter.submit(group, &call,
                          &(ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream}));
        CU(cuStreamSynchronize(rank->stream));
        expect_words(all, total, 1U << 31);
    }
    ct_group_destroy(group);
}

/* Pinned memory is CUDA memory too. */
void test_average_of_large_halves(struct rank *rank)
{
    const uint16_t large = 0x7800; /* 32768: two of them overflow */
    ct_request *request;
    uint16_t *values = pinned_take(2 * sizeof *values);
    values[0] = large;
    CT(ct_allreduce(rank->group, values, values + 1, 1, CT_FLOAT16, CT_AVERAGE,
                    &(ct_options){.memory = CT_CUDA_MEMORY, .request = &request}));
    CT(ct_wait(request));
    EXPECT(values[1] == large);
}

/* The call on the host returns at once, but runs after one that its stream has not yet reached. */
void test_host_after_device(struct rank *rank)
{
    ct_request *request;
    struct trial trial = {ALLREDUCE, CT_FLOAT32, CT_SUM, .count = 3000};
    warm_up(rank);
    uint32_t *go = pinned_take(sizeof *go), sum = 1;
    *go = rank->rank > 0;
    CU(cuStreamWaitValue32(rank->stream, (CUdeviceptr)go, 1, 0));
    CT(trial_queue(rank, trial, rank->stream, NULL));
    CT(ct_allreduce(rank->group, &sum, &sum, 1, CT_UINT32, CT_SUM,
                    &(ct_options){.request = &request}));
    CT(trial_queue(rank, trial, rank->stream, NULL));
    ranks_meet();
    usleep(200000);
    EXPECT(!ct_test(request));
    ranks_meet();
    __atomic_store_n(go, 1, __ATOMIC_RELEASE);
    CT(ct_wait(request));
    EXPECT(sum == (uint32_t)rank->size);
    trials_check();
}

/* No peer may take the exit for one in the middle of a collective. */
void test_exit_without_destroying(struct rank *rank)
{
    ct_request *request;
    ct_options options = {.memory = CT_CUDA_MEMORY, .stream = rank->stream};
    void *data = device_take(sizeof(int32_t));
    for (int turn = 0; turn < 20; turn++) {
        options.request = turn == 19 && rank->rank > 0 ? &request : NULL;
        CT(ct_allreduce(rank->group, data, data, 1, CT_INT32, CT_SUM, &options));
    }
    CU(cuStreamSynchronize(rank->stream));
    if (rank->rank == 0)
        exit(0);
    CT(ct_wait(request));
    usleep(300000);
    EXPECT(ct_group_failed_rank(rank->group) == -1);
}

/* Rank 0's call returns, with its request open, before any other rank makes its own. */
void test_returns_before_peers(struct rank *rank)
{
    struct trial trial = {ALLREDUCE, CT_FLOAT32, CT_SUM, .count = 1000};
    ct_request *request;
    CT(trial_queue(rank, trial, rank->stream, NULL));
    if (rank->rank > 0)
        ranks_meet();
    CT(trial_queue(rank, trial, rank->stream, &request));
    if (rank->rank == 0) {
        EXPECT(!ct_test(request));
        ranks_meet();
    }
    CT(ct_wait(request));
    trials_check();
}
