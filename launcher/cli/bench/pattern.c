#include "launcher/cli/bench/pattern.h"

#include "runtime/reduce/reduce.h"
#include "topo/base/array.h"

/* Patterns repeat, so that they are written and checked at the speed of memory. The period is a
 * prime, so a block in the wrong place does not match. */
#define PERIOD 2039

/* At each element only so many ranks differ from the op's identity. That keeps every partial result
 * a whole number below PATTERN_VALUES, which even int8 and bfloat16 hold exactly. */
#define CONTRIBUTORS 6

static void encode(void *to, int number, ct_type type)
{
    union {
        double f64;
        float f32;
        uint64_t u64;
        uint32_t u32;
        uint16_t u16;
        uint8_t u8;
    } value = {.f32 = (float)number};
    if (type == CT_FLOAT16)
        value.u16 = number ? (value.u32 >> 13) - ((127 - 15) << 10) : 0;
    else if (type == CT_BFLOAT16)
        value.u16 = value.u32 >> 16;
    else if (type == CT_FLOAT64)
        value.f64 = number;
    else if (type_size(type) == 8)
        value.u64 = number;
    else if (type_size(type) == 2)
        value.u16 = number;
    else if (type_size(type) == 1)
        value.u8 = number;
    else if (type != CT_FLOAT32)
        value.u32 = number;
    memcpy(to, &value, type_size(type));
}

void pattern_init(struct pattern *pattern, ct_type type, ct_op op, bool reduces, int ranks)
{
    *pattern = (struct pattern){.type = type, .op = op, .reduces = reduces, .ranks = ranks};
    for (int number = 0; number < PATTERN_VALUES; number++)
        encode(&pattern->elements[number], number, type);
}

static uint32_t scramble(uint32_t rank, uint32_t phase)
{
    uint64_t mixed = ((uint64_t)rank << 32 | phase) * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ mixed >> 29) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

static int identity(ct_op op)
{
    return op == CT_MIN || op == CT_AND ? PATTERN_VALUES - 1 : op == CT_PRODUCT;
}

static int contribution(ct_op op, int rank, uint32_t phase)
{
    uint32_t random = scramble(rank, phase);
    switch (op) {
    case CT_PRODUCT:
        return 1 + (int)(random % 2);
    case CT_AND:
    case CT_OR:
        return identity(op) ^ 1 << random % 7;
    default:
        return 1 + (int)(random % ((PATTERN_VALUES - 1) / CONTRIBUTORS));
    }
}

static int combine(ct_op op, int a, int b)
{
    switch (op) {
    case CT_PRODUCT:
        return a * b;
    case CT_MIN:
        return MIN(a, b);
    case CT_MAX:
        return MAX(a, b);
    case CT_AND:
        return a & b;
    case CT_OR:
        return a | b;
    case CT_XOR:
        return a ^ b;
    default:
        return a + b;
    }
}

static int number_at(const struct pattern *pattern, int source, uint32_t phase)
{
    if (!pattern->reduces)
        return (int)(scramble(source, phase) % PATTERN_VALUES);
    int ranks = pattern->ranks, first = (int)(phase * CONTRIBUTORS % ranks);
    int result = identity(pattern->op);
    if (source != ALL_REDUCED) {
        bool contributes = (source - first + ranks) % ranks < CONTRIBUTORS;
        return contributes ? contribution(pattern->op, source, phase) : result;
    }
    for (int i = 0; i < MIN(ranks, CONTRIBUTORS); i++)
        result =
            combine(pattern->op, result, contribution(pattern->op, (first + i) % ranks, phase));
    return result;
}

void pattern_write(const struct pattern *pattern, void *to, int source, size_t first, size_t count)
{
    size_t size = type_size(pattern->type), period = MIN(count, PERIOD);
    char *bytes = to;
    for (size_t i = 0; i < period; i++) {
        int number = number_at(pattern, source, (first + i) % PERIOD);
        memcpy(bytes + i * size, &pattern->elements[number], size);
    }
    if (source == ALL_REDUCED && pattern->op == CT_SCALED_SUM)
        reduce_scale(to, to, period, pattern->type, PATTERN_SCALE);
    if (source == ALL_REDUCED && pattern->op == CT_AVERAGE)
        reduce_divide(to, period, pattern->type, pattern->ranks);
    for (size_t at = period; at < count; at += period)
        memcpy(bytes + at * size, bytes, MIN(period, count - at) * size);
}

size_t pattern_count_wrong(const struct pattern *pattern, const void *data, int source,
                           size_t first, size_t count)
{
    char expected[PERIOD * sizeof(uint64_t)];
    size_t size = type_size(pattern->type), wrong = 0;
    pattern_write(pattern, expected, source, first, MIN(count, PERIOD));
    for (size_t at = 0; at < count; at += PERIOD) {
        const char *actual = (const char *)data + at * size;
        size_t bytes = MIN(PERIOD, count - at) * size;
        if (memcmp(actual, expected, bytes) == 0)
            continue;
        for (size_t i = 0; i < bytes; i += size)
            wrong += memcmp(actual + i, expected + i, size) != 0;
    }
    return wrong;
}
