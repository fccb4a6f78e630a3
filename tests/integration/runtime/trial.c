#include "tests/integration/runtime/trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PERIOD 1021 /* of the data: a prime, so that a misplaced block still shows */
#define GUARD 64
#define UNTOUCHED 0x5a

static const size_t widths[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};

uint64_t trial_mix(uint64_t value)
{
    value = (value ^ value >> 31) * 0x9e3779b97f4a7c15ULL + 1;
    value = (value ^ value >> 29) * 0xd1342543de82ef95ULL;
    return value ^ value >> 32;
}

/* For values that are normal or zero in the narrower type. Rounds to nearest, ties to even. */
static uint16_t narrow(float value, int dropped, uint32_t rebias)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint32_t magnitude = bits & 0x7fffffff;
    if (magnitude)
        magnitude -= rebias;
    magnitude += (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
    return (uint16_t)((bits >> 16 & 0x8000) | magnitude >> dropped);
}

static uint64_t encode(ct_type type, double value)
{
    uint64_t bits = 0;
    if (type == CT_FLOAT64)
        memcpy(&bits, &value, sizeof value);
    else if (type == CT_FLOAT32)
        memcpy(&bits, &(float){(float)value}, sizeof(float));
    else if (type == CT_BFLOAT16)
        bits = narrow((float)value, 16, 0);
    else if (type == CT_FLOAT16)
        bits = narrow((float)value, 13, 112U << 23);
    else
        bits = (uint64_t)value;
    return bits;
}

static double scale_of(int rank)
{
    return rank % 2 ? 0.5 : 1;
}

/* Element `index` of what `rank` offers to `part`. Sums stay below 128 for up to 18 ranks. */
static double value_of(const struct trial *trial, int rank, int part, size_t index)
{
    uint64_t random =
        trial_mix(trial->salt + ((uint64_t)rank << 52) + ((uint64_t)part << 40) + index);
    if (!collective_reduces(trial->collective))
        return (double)(random % 127);
    if (trial->op == CT_PRODUCT)
        return (rank + index) % 4 == 0 ? 1 + (double)(random % 2) : 1;
    return (double)(random % 8);
}

static double combine(ct_op op, double a, double b)
{
    switch (op) {
    case CT_PRODUCT:
        return a * b;
    case CT_MIN:
        return fmin(a, b);
    case CT_MAX:
        return fmax(a, b);
    case CT_AND:
        return (int)a & (int)b;
    case CT_OR:
        return (int)a | (int)b;
    case CT_XOR:
        return (int)a ^ (int)b;
    default:
        return a + b;
    }
}

static double reduced(const struct trial *trial, int part, size_t index)
{
    int size = ct_group_size(trial->group);
    double result = value_of(trial, 0, part, index);
    for (int rank = 1; rank < size; rank++)
        result = combine(trial->op, result,
                         value_of(trial, rank, part, index) *
                             (trial->op == CT_SCALED_SUM ? scale_of(rank) : 1));
    return trial->op == CT_AVERAGE ? result / size : result;
}

static size_t part_count(const struct trial *trial, int from, int to)
{
    if (trial->collective != ALLTOALLV && trial->collective != REDUCE_SCATTERV)
        return trial->count;
    uint64_t random =
        trial_mix(trial->salt + to + (trial->collective == ALLTOALLV ? from << 12 : 0));
    return random % 4 == 0 ? 0 : (random >> 8) % (trial->count + 1);
}

static bool offers_parts(const struct trial *trial)
{
    enum collective c = trial->collective;
    return c == REDUCE_SCATTER || c == REDUCE_SCATTERV || c == SCATTER || c == ALLTOALL ||
           c == ALLTOALLV;
}

static bool collects_parts(const struct trial *trial)
{
    enum collective c = trial->collective;
    return c == ALLGATHER || c == GATHER || c == ALLTOALL || c == ALLTOALLV;
}

static bool gets_result(const struct trial *trial)
{
    return (trial->collective != REDUCE && trial->collective != GATHER) ||
           ct_group_rank(trial->group) == trial->root;
}

struct trial trial_draw(ct_group *group, uint64_t seed, size_t max_bytes)
{
    struct trial trial = {.group = group, .salt = seed = trial_mix(seed)};
#define DRAW(bound) ((seed = trial_mix(seed)) % (bound))
    trial.collective = DRAW(COLLECTIVE_COUNT);
    trial.type = DRAW(CT_FLOAT64 + 1);
    trial.op = DRAW(trial.type >= CT_FLOAT16 ? CT_AND : CT_XOR + 1);
    if (trial.op == CT_SCALED_SUM && trial.type < CT_FLOAT16)
        trial.op = CT_SUM;
    trial.root = (int)DRAW(ct_group_size(group));
    trial.in_place = DRAW(2);
    trial.background = DRAW(3) == 0;
    size_t bytes = max_bytes >> DRAW(64 - __builtin_clzll(max_bytes));
    trial.count = DRAW(bytes / widths[trial.type] + 2);
    if (!collective_is_vector(trial.collective))
        trial.count = (trial.count + ct_group_size(group) - 1) / ct_group_size(group);
    return trial;
}

static void lay_out(struct trial *trial)
{
    int rank = ct_group_rank(trial->group), size = ct_group_size(trial->group);
    size_t width = widths[trial->type], inputs = 0, outputs = 0, own = 0;
    trial->tables = calloc(2 * size, sizeof *trial->tables);
    for (int other = 0; other < size; other++) {
        own = other == rank ? inputs : own;
        inputs += trial->tables[other] = part_count(trial, rank, other);
        outputs += trial->tables[size + other] = part_count(trial, other, rank);
    }
    inputs = offers_parts(trial) ? inputs : trial->count;
    outputs = collects_parts(trial) ? outputs : trial->tables[rank];
    size_t bytes = (inputs + outputs + 1) * width + 2 * GUARD;
    trial->memory = memset(malloc(bytes), UNTOUCHED, bytes);
    if (trial->registered && ct_register(trial->group, trial->memory, bytes) != CT_OK)
        trial->registered = false;

    enum collective c = trial->collective;
    trial->in_place = c == BROADCAST || (trial->in_place && c < ALLTOALL);
    trial->input = trial->memory + width; /* off the allocator's alignment */
    trial->output = trial->in_place ? trial->input : trial->input + inputs * width + GUARD;
    if (trial->in_place && offers_parts(trial))
        trial->output += own * width;
    if (trial->in_place && collects_parts(trial))
        trial->input += own * width;
    char *at = trial->input;
    for (int part = 0; part < (offers_parts(trial) ? size : 1); part++) {
        size_t count = part_count(trial, rank, part);
        for (size_t i = 0; i < MIN(count, PERIOD); i++)
            memcpy(at + i * width, &(uint64_t){encode(trial->type, value_of(trial, rank, part, i))},
                   width);
        for (size_t i = PERIOD; i < count; i += PERIOD)
            memcpy(at + i * width, at, MIN(count - i, PERIOD) * width);
        at += count * width;
    }
}

static ct_status exchange(struct trial *t, const ct_options *options)
{
    int rank = ct_group_rank(t->group), size = ct_group_size(t->group);
    ct_status status = ct_send(t->group, t->input, t->count, t->type, (rank + t->root) % size,
                               &(ct_options){.request = &t->requests[1]});
    if (status != CT_OK)
        return status;
    return ct_recv(t->group, t->output, t->count, t->type, (rank + size - t->root) % size, options);
}

static ct_status call(struct trial *t, const ct_options *options)
{
    ct_group *group = t->group;
    void *output = gets_result(t) ? t->output : NULL;
    switch (t->collective) {
    case ALLREDUCE:
        return ct_allreduce(group, t->input, output, t->count, t->type, t->op, options);
    case REDUCE:
        return ct_reduce(group, t->input, output, t->count, t->type, t->op, t->root, options);
    case BROADCAST:
        return ct_broadcast(group, output, t->count, t->type, t->root, options);
    case REDUCE_SCATTER:
        return ct_reduce_scatter(group, t->input, output, t->count, t->type, t->op, options);
    case REDUCE_SCATTERV:
        return ct_reduce_scatterv(group, t->input, output, t->tables, t->type, t->op, options);
    case ALLGATHER:
        return ct_allgather(group, t->input, output, t->count, t->type, options);
    case GATHER:
        return ct_gather(group, t->input, output, t->count, t->type, t->root, options);
    case SCATTER:
        return ct_scatter(group, ct_group_rank(group) == t->root ? t->input : NULL, output,
                          t->count, t->type, t->root, options);
    case ALLTOALL:
        return ct_alltoall(group, t->input, output, t->count, t->type, options);
    case ALLTOALLV:
        return ct_alltoallv(group, t->input, t->tables, NULL, output,
                            t->tables + ct_group_size(group), NULL, t->type, options);
    case SEND_RECV:
        return exchange(t, options);
    default:
        return ct_barrier(group, options);
    }
}

void trial_start(struct trial *trial)
{
    lay_out(trial);
    ct_options options = {.request = trial->background ? &trial->requests[0] : NULL,
                          .scale = scale_of(ct_group_rank(trial->group))};
    trial->status = call(trial, &options);
}

static _Noreturn void reject(const struct trial *trial, const char *what, size_t index)
{
    fprintf(stderr, "WRONG on rank %d of %d: %s at %zu: %s type %d op %d root %d count %zu%s\n",
            ct_group_rank(trial->group), ct_group_size(trial->group), what, index,
            collective_name(trial->collective), trial->type, trial->op, trial->root, trial->count,
            trial->in_place ? " in place" : "");
    abort();
}

static void check(const struct trial *trial)
{
    int rank = ct_group_rank(trial->group), size = ct_group_size(trial->group);
    int part = offers_parts(trial) ? rank : 0;
    int source = trial->collective == SEND_RECV ? (rank + size - trial->root) % size : trial->root;
    size_t width = widths[trial->type], at = 0;
    for (int from = 0; from < (collects_parts(trial) ? size : 1); from++) {
        size_t count = part_count(trial, from, rank);
        const char *data = trial->output + at * width;
        for (size_t i = 0; i < MIN(count, PERIOD); i++) {
            double expected = collective_reduces(trial->collective)
                                  ? reduced(trial, part, i)
                                  : value_of(trial, collects_parts(trial) ? from : source, part, i);
            if (memcmp(data + i * width, &(uint64_t){encode(trial->type, expected)}, width) != 0)
                reject(trial, "a wrong element", at + i);
        }
        if (count > PERIOD && memcmp(data, data + PERIOD * width, (count - PERIOD) * width) != 0)
            reject(trial, "a wrong element in the part", at);
        at += count;
    }
    for (size_t i = 0; i < GUARD && !trial->in_place; i++)
        if (trial->output[at * width + i] != UNTOUCHED || (trial->output - GUARD)[i] != UNTOUCHED)
            reject(trial, "a write outside the output", i);
}

ct_status trial_finish(struct trial *trial)
{
    for (int i = 0; i < 2; i++) {
        ct_status status = trial->requests[i] ? ct_wait(trial->requests[i]) : CT_OK;
        trial->status = trial->status == CT_OK ? status : trial->status;
    }
    if (trial->status == CT_OK && trial->collective != BARRIER && gets_result(trial))
        check(trial);
    if (trial->registered)
        ct_deregister(trial->group, trial->memory);
    free(trial->memory);
    free(trial->tables);
    return trial->status;
}
