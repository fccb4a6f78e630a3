#include <stdlib.h>
#include <string.h>

#include "runtime/reduce/reduce.h"
#include "tests/integration/cuda/check/check.h"
#include "topo/base/array.h"

#define ARENA_BYTES ((size_t)256 << 20)
#define MAX_PENDING 2048
#define GUARD 64

/* A trial's memory is a guard, the input, a guard, the output and a guard. All of it is compared.
 */
struct shape {
    size_t bytes, input, output; /* offsets */
    size_t sent[MAX_RANKS], from[MAX_RANKS], received[MAX_RANKS], to[MAX_RANKS];
};

struct pending {
    struct trial trial;
    ct_group *group;
    char *before, *after; /* pinned */
};

static struct pending pending[MAX_PENDING];
static size_t pending_count, pinned_used, device_used;
static char *pinned_arena;
static CUdeviceptr device_arena;

static size_t take(size_t *used, size_t bytes)
{
    if (!pinned_arena) {
        CU(cuMemHostAlloc((void **)&pinned_arena, ARENA_BYTES, 0));
        CU(cuMemAlloc(&device_arena, ARENA_BYTES));
    }
    size_t at = *used;
    *used += roundup(bytes + 1, 256);
    EXPECT(*used <= ARENA_BYTES);
    return at;
}

void *pinned_take(size_t bytes)
{
    size_t at = take(&pinned_used, bytes);
    return pinned_arena + at;
}

void *device_take(size_t bytes)
{
    size_t at = take(&device_used, bytes);
    return (char *)device_arena + at;
}

static uint64_t next_random(void)
{
    static uint64_t state;
    state += 0x9e3779b97f4a7c15;
    uint64_t mixed = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
    return mixed ^ mixed >> 27;
}

static uint64_t encode(ct_type type, int small)
{
    static const uint16_t halves[] = {0, 0x3c00, 0x4000, 0x4200};
    union {
        double real;
        uint64_t bits;
    } wide = {small};
    union {
        float real;
        uint32_t bits;
    } narrow = {(float)small};
    if (type == CT_FLOAT16)
        return halves[abs(small)] | (small < 0 ? 0x8000 : 0);
    return type == CT_FLOAT64 ? wide.bits : narrow.bits >> (type == CT_BFLOAT16 ? 16 : 0);
}

/* Random bits hold few zeros and infinities, so some elements get only their top bits. */
static uint64_t any_bits(uint64_t random, size_t element)
{
    static const uint64_t tops[] = {0, 0x8000, 0x7c00, 0xfc00, 0x7f80, 0xff80, 0x7ff0, 0xfff0};
    if (element == 1 || (random >> 40) % 8 != 0)
        return random;
    return tops[(random >> 50) % ARRAY_LENGTH(tops)] << (8 * element - 16);
}

static void fill(char *data, size_t bytes, const struct trial *trial, int rank)
{
    size_t element = type_size(trial->type);
    for (size_t at = 0; at < bytes; at += element) {
        uint64_t bits = next_random() * (2 * rank + 1);
        int small = (int)((bits >> 32) % 7) - 3;
        if (trial->values == ANY_BITS)
            bits = any_bits(bits, element);
        else if (type_is_floating(trial->type))
            bits =
                encode(trial->type, trial->op == CT_PRODUCT ? (small % 3 ? small % 3 : 1) : small);
        memcpy(data + at, &bits, element);
    }
}

/* From nothing up to `count`, and not the same in both directions. */
static size_t uneven(size_t count, int from, int to)
{
    return count * ((from * 3 + to * 2 + 2) % 5) / 4;
}

/* Fills in the counts, and returns the elements of input and output. Alltoallv's parts have gaps.
 */
static void measure(const struct trial *trial, int rank, int size, struct shape *shape,
                    size_t *input, size_t *output)
{
    enum collective collective = trial->collective;
    *input = *output = 0;
    for (int peer = 0; peer < size; peer++) {
        bool gaps = collective == ALLTOALLV;
        shape->sent[peer] = shape->received[peer] = trial->count;
        if (collective == REDUCE_SCATTERV || gaps) {
            shape->sent[peer] = uneven(trial->count, gaps ? rank : 0, peer);
            shape->received[peer] = uneven(trial->count, peer, rank);
        }
        shape->from[peer] = *input;
        shape->to[peer] = *output;
        *input += shape->sent[peer] + gaps;
        *output += shape->received[peer] + 3 * gaps;
    }
    if (collective_is_vector(collective) || collective == ALLGATHER || collective == GATHER)
        *input = trial->count;
    if (collective <= REDUCE_SCATTERV || collective == SCATTER)
        *output = shape->sent[rank];
}

static struct shape shape_of(const struct trial *trial, const ct_group *group)
{
    int rank = ct_group_rank(group);
    size_t input, output, element = type_size(trial->type);
    struct shape shape = {0};
    measure(trial, rank, ct_group_size(group), &shape, &input, &output);
    shape.input = GUARD + trial->misalignment * element;
    shape.output =
        roundup(shape.input + input * element + GUARD, 16) + trial->misalignment * element;
    shape.bytes = shape.output + output * element + GUARD;
    enum collective collective = trial->collective;
    if (!trial->in_place || collective == ALLTOALL || collective == ALLTOALLV)
        return shape;
    if (collective == ALLGATHER || collective == GATHER)
        shape.input = shape.output + shape.to[rank] * element;
    else
        shape.output =
            shape.input + (collective_is_vector(collective) ? 0 : shape.from[rank] * element);
    return shape;
}

static ct_status call(ct_group *group, const struct trial *trial, char *memory, ct_options options)
{
    struct shape shape = shape_of(trial, group);
    char *in = memory + shape.input, *out = memory + shape.output;
    size_t count = trial->count;
    ct_type type = trial->type;
    int root = trial->root;
    bool is_root = ct_group_rank(group) == root;
    options.scale = trial->values == ANY_BITS ? 0.3 * ct_group_rank(group)
                                              : 0.5 * (ct_group_rank(group) % 3 + 1);
    switch (trial->collective) {
    case ALLREDUCE:
        return ct_allreduce(group, in, out, count, type, trial->op, &options);
    case REDUCE:
        return ct_reduce(group, in, is_root ? out : NULL, count, type, trial->op, root, &options);
    case BROADCAST:
        return ct_broadcast(group, in, count, type, root, &options);
    case REDUCE_SCATTER:
        return ct_reduce_scatter(group, in, out, count, type, trial->op, &options);
    case REDUCE_SCATTERV:
        return ct_reduce_scatterv(group, in, out, shape.sent, type, trial->op, &options);
    case ALLGATHER:
        return ct_allgather(group, in, out, count, type, &options);
    case GATHER:
        return ct_gather(group, in, is_root ? out : NULL, count, type, root, &options);
    case SCATTER:
        return ct_scatter(group, is_root ? in : NULL, out, count, type, root, &options);
    case ALLTOALL:
        return ct_alltoall(group, in, out, count, type, &options);
    case ALLTOALLV:
        return ct_alltoallv(group, in, shape.sent, shape.from, out, shape.received, shape.to, type,
                            &options);
    default:
        return ct_barrier(group, &options);
    }
}

size_t trial_bytes(const struct rank *rank, struct trial trial)
{
    return shape_of(&trial, rank->group).bytes;
}

size_t trial_fill(struct rank *rank, struct trial trial, char *memory, CUstream stream)
{
    size_t bytes = trial_bytes(rank, trial);
    EXPECT(pending_count < MAX_PENDING);
    struct pending *entry = &pending[pending_count];
    *entry = (struct pending){trial, rank->group, pinned_take(bytes), pinned_take(bytes)};
    fill(entry->before, bytes, &trial, rank->rank);
    CU(cuMemcpyAsync((CUdeviceptr)memory, (CUdeviceptr)entry->before, bytes, stream));
    return pending_count++;
}

ct_status trial_run(struct rank *rank, struct trial trial, char *memory)
{
    return call(rank->group, &trial, memory,
                (ct_options){.memory = CT_CUDA_MEMORY, .stream = rank->stream});
}

void trial_collect(size_t number, char *memory, CUstream stream)
{
    const struct pending *entry = &pending[number];
    CU(cuMemcpyAsync((CUdeviceptr)entry->after, (CUdeviceptr)memory,
                     shape_of(&entry->trial, entry->group).bytes, stream));
}

ct_status trial_queue(struct rank *rank, struct trial trial, CUstream stream, ct_request **request)
{
    char *memory = device_take(trial_bytes(rank, trial));
    size_t number = trial_fill(rank, trial, memory, stream);
    int (*fail)(int) = standin_function("standin_fail");
    if (fail)
        fail(rank->calls_until_failure);
    ct_status status =
        call(rank->group, &trial, memory,
             (ct_options){.memory = CT_CUDA_MEMORY, .stream = stream, .request = request});
    if (fail)
        rank->calls_until_failure = fail(0);
    trial_collect(number, memory, stream);
    pending_count -= status != CT_OK;
    return status;
}

static void compare(const struct pending *entry)
{
    const struct trial *trial = &entry->trial;
    struct shape shape = shape_of(trial, entry->group);
    for (size_t at = 0; at < shape.bytes; at++)
        if (entry->before[at] != entry->after[at])
            rank_fail(
                __FILE__, __LINE__,
                "wrong result: %s of %zu x %s, %s, root %d%s: byte %zu (the output is at %zu)",
                collective_name(trial->collective), trial->count, type_name(trial->type),
                op_name(trial->op), trial->root, trial->in_place ? ", in place" : "", at,
                shape.output);
}

void trials_check(void)
{
    CU(cuCtxSynchronize());
    for (size_t i = 0; i < pending_count; i++) {
        CT(call(pending[i].group, &pending[i].trial, pending[i].before, (ct_options){0}));
        compare(&pending[i]);
    }
    pending_count = pinned_used = device_used = 0;
}
