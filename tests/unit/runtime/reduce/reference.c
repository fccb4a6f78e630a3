#include "tests/unit/runtime/reduce/reference.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>

#include "topo/base/array.h"

#define ROOM (2 * 65536 + 256)
#define UNTOUCHED 0xa5

static const size_t lengths[] = {0, 1, 2, 3, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 129, 1031};
static unsigned char left[ROOM], right[ROOM], expected[ROOM], actual[ROOM];
static char difference[200];

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

/* ---- Elements, as little-endian bit patterns ---- */

static uint64_t get(const unsigned char *array, size_t index, ct_type type)
{
    uint64_t pattern = 0;
    memcpy(&pattern, array + index * type_size(type), type_size(type));
    return pattern;
}

static void put(unsigned char *array, size_t index, ct_type type, uint64_t pattern)
{
    memcpy(array + index * type_size(type), &pattern, type_size(type));
}

struct format {
    int fraction, exponent, bias; /* the first two are widths */
    uint64_t sign, infinity;
};

static struct format format_of(ct_type type)
{
    static const int fractions[] = {10, 7, 23, 52};
    int width = 8 * (int)type_size(type), fraction = fractions[type - CT_FLOAT16];
    int exponent = width - 1 - fraction;
    return (struct format){fraction, exponent, (1 << (exponent - 1)) - 1,
                           UINT64_C(1) << (width - 1), ((UINT64_C(1) << exponent) - 1) << fraction};
}

static double decode(uint64_t pattern, ct_type type)
{
    struct format format = format_of(type);
    uint64_t magnitude = pattern & (format.sign - 1), one = UINT64_C(1) << format.fraction;
    int exponent = (int)(magnitude >> format.fraction);
    double value = ldexp((double)(magnitude % one + (exponent ? one : 0)),
                         MAX(exponent, 1) - format.bias - format.fraction);
    if (magnitude >= format.infinity)
        value = magnitude == format.infinity ? INFINITY : NAN;
    return pattern & format.sign ? -value : value;
}

static uint64_t encode(double value, ct_type type)
{
    struct format format = format_of(type);
    uint64_t sign = signbit(value) ? format.sign : 0;
    if (isnan(value))
        return format.infinity | UINT64_C(1) << (format.fraction - 1);
    if (isinf(value) || value == 0)
        return sign | (value == 0 ? 0 : format.infinity);
    int exponent = MAX(ilogb(value), 1 - format.bias);
    uint64_t digits = (uint64_t)rint(ldexp(fabs(value), format.fraction - exponent));
    uint64_t magnitude = ((uint64_t)(exponent + format.bias - 1) << format.fraction) + digits;
    return sign | MIN(magnitude, format.infinity);
}

static uint64_t random_element(ct_type type)
{
    uint64_t pattern = next_random();
    if (!type_is_floating(type) || next_random() % 4 == 0)
        return pattern;
    if (next_random() % 3)
        return encode((double)(int64_t)pattern * 0x1p-60, type);
    struct format format = format_of(type);
    const uint64_t special[] = {0, 1, format.infinity - 1, format.infinity, format.infinity + 1};
    return special[next_random() % ARRAY_LENGTH(special)] | (pattern & format.sign);
}

/* ---- The expected results ---- */

/* Rounding a double to float32 gives what float32 arithmetic would have. */
static uint64_t floating_result(double exact, ct_type type)
{
    return encode(type == CT_FLOAT64 ? exact : (float)exact, type);
}

static uint64_t reduce_floating(double a, double b, ct_type type, ct_op op)
{
    if (op == CT_PRODUCT)
        return floating_result(a * b, type);
    if ((op != CT_MIN && op != CT_MAX) || isnan(a) || isnan(b))
        return floating_result(a + b, type);
    bool a_is_less = a < b || (a == b && signbit(a));
    return encode(a_is_less == (op == CT_MIN) ? a : b, type);
}

static uint64_t reduce_integers(uint64_t a, uint64_t b, ct_type type, ct_op op)
{
    uint64_t flip = type_name(type)[0] == 'u' ? 0 : UINT64_C(1) << (8 * type_size(type) - 1);
    switch (op) {
    case CT_PRODUCT:
        return a * b;
    case CT_MIN:
        return MIN(a ^ flip, b ^ flip) ^ flip;
    case CT_MAX:
        return MAX(a ^ flip, b ^ flip) ^ flip;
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

static void expect_reduction(size_t count, ct_type type, ct_op op)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t a = get(left, i, type), b = get(right, i, type);
        put(expected, i, type,
            type_is_floating(type) ? reduce_floating(decode(a, type), decode(b, type), type, op)
                                   : reduce_integers(a, b, type, op));
    }
}

/* ---- Comparisons ---- */

/* Somewhere in `actual`, at any alignment, with untouched bytes on both sides. */
static unsigned char *fresh_output(size_t bytes)
{
    memset(actual, UNTOUCHED, bytes + 192);
    return actual + 64 + next_random() % 64;
}

static bool differs(const unsigned char *output, size_t count, ct_type type, const char *what)
{
    size_t bytes = count * type_size(type);
    for (size_t i = 0; i < count; i++) {
        if (get(output, i, type) == get(expected, i, type))
            continue;
        snprintf(difference, sizeof difference, "%s %s, %zu of %zu: %jx, %jx gave %jx, not %jx",
                 type_name(type), what, i, count, (uintmax_t)get(left, i, type),
                 (uintmax_t)get(right, i, type), (uintmax_t)get(output, i, type),
                 (uintmax_t)get(expected, i, type));
        return true;
    }
    snprintf(difference, sizeof difference, "%s %s of %zu wrote outside its output",
             type_name(type), what, count);
    for (size_t i = 0; i < 64; i++)
        if ((output - 64)[i] != UNTOUCHED || output[bytes + i] != UNTOUCHED)
            return true;
    return false;
}

static void fill_inputs(size_t count, ct_type type)
{
    for (size_t i = 0; i < count; i++) {
        put(left, i, type, random_element(type));
        put(right, i, type, random_element(type));
    }
}

/* Out of place, then over the left operand, then over the right one with the two swapped. */
static bool reduction_differs(reduce_fn kernel, size_t count, ct_type type, ct_op op)
{
    size_t bytes = count * type_size(type);
    expect_reduction(count, type, op);
    for (int form = 0; form < 3; form++) {
        unsigned char *output = fresh_output(bytes);
        if (form)
            memcpy(output, left, bytes);
        const unsigned char *first = form ? output : left;
        kernel(output, form == 2 ? right : first, form == 2 ? first : right, count, NULL);
        if (differs(output, count, type, op_name(op)))
            return true;
    }
    return false;
}

const char *compare_reductions(const struct isa *isa)
{
    for (ct_type type = 0; type < TYPE_COUNT; type++) {
        for (ct_op op = 0; op < OP_COUNT; op++) {
            reduce_fn kernel = isa->reduce[type][op];
            bool applies = type_is_floating(type) ? op < CT_AND : op != CT_SCALED_SUM;
            if (applies != (kernel != NULL))
                return "a kernel is missing, or should be";
            for (size_t i = 0; kernel && i < ARRAY_LENGTH(lengths); i++) {
                fill_inputs(lengths[i], type);
                if (reduction_differs(kernel, lengths[i], type, op))
                    return difference;
            }
        }
    }
    return NULL;
}

static bool scaling_differs(const struct isa *isa, size_t count, ct_type type, double factor)
{
    double rounded = type == CT_FLOAT64 ? factor : (float)factor;
    for (int divide = 0; divide < 2; divide++) {
        for (size_t i = 0; i < count; i++) {
            double value = decode(get(left, i, type), type);
            put(expected, i, type,
                floating_result(divide ? value / rounded : value * rounded, type));
        }
        unsigned char *output = fresh_output(count * type_size(type));
        (divide ? isa->divide : isa->multiply)[type](output, left, count, factor);
        if (differs(output, count, type, divide ? "division" : "scaling"))
            return true;
    }
    return false;
}

const char *compare_scaling(const struct isa *isa)
{
    static const double factors[] = {1, 3, 0.1, -7e-6, 1e30, -0.0};
    for (ct_type type = CT_FLOAT16; type < TYPE_COUNT; type++) {
        for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
            fill_inputs(lengths[i], type);
            for (size_t f = 0; f < ARRAY_LENGTH(factors); f++)
                if (scaling_differs(isa, lengths[i], type, factors[f]))
                    return difference;
        }
    }
    return NULL;
}

const char *compare_all_halves(const struct isa *isa)
{
    for (ct_type type = CT_FLOAT16; type <= CT_BFLOAT16; type++) {
        fill_inputs(65536, type);
        for (size_t i = 0; i < 65536; i++)
            put(left, i, type, i);
        if (reduction_differs(isa->reduce[type][CT_SUM], 65536, type, CT_SUM) ||
            reduction_differs(isa->reduce[type][CT_PRODUCT], 65536, type, CT_PRODUCT) ||
            scaling_differs(isa, 65536, type, 0.5))
            return difference;
    }
    return NULL;
}

const char *compare_copies(const struct isa *isa)
{
    fill_inputs(1024, CT_UINT8);
    for (size_t bytes = 0; bytes < 900; bytes++) {
        const unsigned char *from = left + next_random() % 64;
        unsigned char *output = fresh_output(bytes);
        memcpy(expected, from, bytes);
        isa->copy(output, from, bytes, NULL);
        if (differs(output, bytes, CT_UINT8, "copy"))
            return difference;
    }
    return NULL;
}
