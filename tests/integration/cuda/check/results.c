/* Calls that succeed. */
#include <string.h>
#include <unistd.h>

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

static void expect_words(const uint32_t *words, size_t count, uint32_t value)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] != value)
            rank_fail(__FILE__, __LINE__, "wrong result: word %zu of a message", i);
}

/* All send before any receives, and overwrite each message at once. The last goes to host memory.
 */
void test_messages(struct rank *rank)
{
    static const size_t counts[] = {300000, 1, 0, 5000, 5000};
    const size_t last = ARRAY_LENGTH(counts) - 1;
    ct_options options = {.memory = CT_CUDA_MEMORY, .stream = rank->stream};
    int next = (rank->rank + 1) % rank->size, previous = (rank->rank + rank->size - 1) % rank->size;
    uint32_t *out = device_take(counts[0] * 4), *in = device_take(counts[0] * 4);
    uint32_t *seen[ARRAY_LENGTH(counts)];
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i <= last; i++) {
            CU(cuMemsetD32Async((CUdeviceptr)out, 100 * rank->rank + 10 * pass + i, counts[0],
                                rank->stream));
            CT(ct_send(rank->group, out, counts[i], CT_UINT32, next, &options));
        }
        for (size_t i = 0; i < last; i++) {
            CT(ct_recv(rank->group, in, counts[i], CT_UINT32, previous, &options));
            seen[i] = pinned_take(counts[i] * 4 + 4);
            CU(cuMemcpyAsync((CUdeviceptr)seen[i], (CUdeviceptr)in, counts[i] * 4 + 4 * !counts[i],
                             rank->stream));
        }
        seen[last] = pinned_take(counts[last] * 4);
        CT(ct_recv(rank->group, seen[last], counts[last], CT_UINT32, previous, NULL));
        CU(cuStreamSynchronize(rank->stream));
        for (size_t i = 0; i <= last; i++)
            expect_words(seen[i], counts[i], 100 * previous + 10 * pass + i);
    }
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
