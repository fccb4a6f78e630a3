/* The kernels, written once for vectors of any width. Each instruction set's file includes this
 * after it has defined widen_f16() and narrow_f16(), and then
 * fills its table with ISA_KERNELS. */
#ifndef RUNTIME_REDUCE_KERNELS_H
#define RUNTIME_REDUCE_KERNELS_H

#include "runtime/reduce/vector.h"

/* Below this, a short first step that aligns the stores costs more than it saves. */
#define ALIGN_FROM_BYTES 1024

typedef bits (*lanes_fn)(bits left, bits right);

/* ---- Operations on one vector ---- */

#define LANES(name, type, result)                                                                  \
    INLINE bits name(bits left, bits right)                                                        \
    {                                                                                              \
        type a = (type)left, b = (type)right;                                                      \
        return (bits)(result);                                                                     \
    }

#define INTEGER_LANES(width)                                                                       \
    LANES(sum_u##width, u##width, (a + b))                                                         \
    LANES(product_u##width, u##width, (a * b))                                                     \
    LANES(min_u##width, u##width, PICK(a < b, a, b))                                               \
    LANES(max_u##width, u##width, PICK(a < b, b, a))                                               \
    LANES(min_i##width, i##width, PICK(a < b, a, b))                                               \
    LANES(max_i##width, i##width, PICK(a < b, b, a))

/* CPUs disagree on which NaN an operation gives, and compilers swap operands, so every NaN becomes
 * the one quiet NaN. Min and max merge the bits of equal operands, which puts -0 below +0, and of
 * unordered ones, which gives a NaN. All operations are thus commutative to the bit. */
#define FLOATING_LANES(type, unsigned_type, nan)                                                   \
    INLINE bits canonical_##type(type value)                                                       \
    {                                                                                              \
        type same = value;                                                                         \
        return PICK(value == same, value, (unsigned_type){0} + (nan));                             \
    }                                                                                              \
    INLINE type lesser_##type(type a, type b)                                                      \
    {                                                                                              \
        return (type)(((bits)a & ~(bits)(b < a)) | ((bits)b & ~(bits)(a < b)));                    \
    }                                                                                              \
    LANES(sum_##type, type, canonical_##type(a + b))                                               \
    LANES(product_##type, type, canonical_##type((a) * (b)))                                       \
    LANES(quotient_##type, type, canonical_##type(a / b))                                          \
    LANES(min_##type, type, canonical_##type(lesser_##type(a, b)))                                 \
    LANES(max_##type, type, canonical_##type(-lesser_##type(-a, -b)))

INTEGER_LANES(8)
INTEGER_LANES(16)
INTEGER_LANES(32)
INTEGER_LANES(64)
LANES(and_bits, bits, (a & b))
LANES(or_bits, bits, (a | b))
LANES(xor_bits, bits, (a ^ b))
FLOATING_LANES(f32, u32, UINT32_C(0x7fc00000))
FLOATING_LANES(f64, u64, UINT64_C(0x7ff8000000000000))

/* Even and odd elements part, so that no lane has to move. */
INLINE struct widened widen_bf16(bits value)
{
    return (struct widened){(f32)(value << 16), (f32)(value & 0xffff0000)};
}

/* To nearest, ties to even. The canonical NaN comes through unharmed. */
INLINE bits round_to_top_half(f32 value)
{
    return (bits)value + 0x7fff + ((bits)value >> 16 & 1);
}

INLINE bits narrow_bf16(struct widened value)
{
    return round_to_top_half(value.first) >> 16 | (round_to_top_half(value.second) & 0xffff0000);
}

#define WIDENED_LANES(name, type, op, widen_right)                                                 \
    INLINE bits name(bits left, bits right)                                                        \
    {                                                                                              \
        struct widened a = widen_##type(left), b = widen_right(right);                             \
        return narrow_##type((struct widened){(f32)op((bits)a.first, (bits)b.first),               \
                                              (f32)op((bits)a.second, (bits)b.second)});           \
    }

/* A factor stays in float32. */
INLINE struct widened widen_factor(bits factor)
{
    return (struct widened){(f32)factor, (f32)factor};
}

#define HALF_LANES(type)                                                                           \
    WIDENED_LANES(sum_##type, type, sum_f32, widen_##type)                                         \
    WIDENED_LANES(product_##type, type, product_f32, widen_##type)                                 \
    WIDENED_LANES(min_##type, type, min_f32, widen_##type)                                         \
    WIDENED_LANES(max_##type, type, max_f32, widen_##type)                                         \
    WIDENED_LANES(scaled_##type, type, product_f32, widen_factor)                                  \
    WIDENED_LANES(quotient_##type, type, quotient_f32, widen_factor)

HALF_LANES(f16)
HALF_LANES(bf16)

/* ---- Loops ---- */

/* The whole elements that come before the first aligned vector of `to`. */
INLINE size_t bytes_before_alignment(const void *to, size_t bytes, size_t element)
{
    return bytes < ALIGN_FROM_BYTES ? 0 : -(uintptr_t)to % VECTOR_BYTES / element * element;
}

/* to = lanes(left, right), or lanes(left, constant) if `constant` is given. The outer loop takes
 * the partial vectors at both ends, so that their code is compiled once. */
INLINE void apply(lanes_fn lanes, char *to, const char *left, const char *right,
                  const bits *constant, size_t bytes, size_t element,
                  const struct lookahead *lookahead)
{
    struct lookahead ahead = lookahead ? *lookahead : (struct lookahead){0};
    size_t at = 0, part = bytes_before_alignment(to, bytes, element);
    do {
        if (part) {
            bits other = constant ? *constant : load_part(right + at, part);
            store_part(to + at, lanes(load_part(left + at, part), other), part);
            at += part;
        }
        for (; at + CACHE_LINE <= bytes; at += CACHE_LINE) {
            if (ahead.read)
                fetch_line(ahead.read + at);
            if (ahead.write[0])
                claim_line(ahead.write[0] + at);
            if (ahead.write[1])
                claim_line(ahead.write[1] + at);
#pragma GCC unroll 2
            for (size_t i = 0; i < CACHE_LINE; i += VECTOR_BYTES)
                store(to + at + i,
                      lanes(load(left + at + i), constant ? *constant : load(right + at + i)));
        }
        part = bytes - at < VECTOR_BYTES ? bytes - at : VECTOR_BYTES;
    } while (part);
}

#define REDUCE(name, lanes, element)                                                               \
    static TARGET void name(void *to, const void *left, const void *right, size_t count,           \
                            const struct lookahead *ahead)                                         \
    {                                                                                              \
        apply(lanes, to, left, right, NULL, (count) * (element), element, ahead);                  \
    }

/* Subtracting zero, unlike adding it, spreads a factor of -0 over the lanes unchanged. */
#define SCALE(name, lanes, element, scalar)                                                        \
    static TARGET void name(void *to, const void *from, size_t count, double factor)               \
    {                                                                                              \
        bits constant = (bits)((scalar)factor - (VECTOR_OF(scalar)){0});                           \
        apply(lanes, to, from, NULL, &constant, (count) * (element), element, NULL);               \
    }

#define ORDER_KERNELS(type, element)                                                               \
    REDUCE(reduce_min_##type, min_##type, element)                                                 \
    REDUCE(reduce_max_##type, max_##type, element)

#define ARITHMETIC_KERNELS(type, element)                                                          \
    REDUCE(reduce_sum_##type, sum_##type, element)                                                 \
    REDUCE(reduce_product_##type, product_##type, element)                                         \
    ORDER_KERNELS(type, element)

#define BITWISE_KERNEL(op, width)                                                                  \
    static void reduce_##op##_u##width(void *to, const void *left, const void *right,              \
                                       size_t count, const struct lookahead *ahead)                \
    {                                                                                              \
        reduce_##op##_bytes(to, left, right, (count) * ((width) / 8), ahead);                      \
    }

/* Signed integers wrap as unsigned ones do, and differ only in their order. */
#define INTEGER_KERNELS(width)                                                                     \
    ARITHMETIC_KERNELS(u##width, (width) / 8)                                                      \
    ORDER_KERNELS(i##width, (width) / 8)                                                           \
    BITWISE_KERNEL(and, width)                                                                     \
    BITWISE_KERNEL(or, width)                                                                      \
    BITWISE_KERNEL(xor, width)

#define FLOATING_KERNELS(type, element, scaled, scalar)                                            \
    ARITHMETIC_KERNELS(type, element)                                                              \
    SCALE(multiply_##type, scaled, element, scalar)                                                \
    SCALE(divide_##type, quotient_##type, element, scalar)

REDUCE(reduce_and_bytes, and_bits, 1)
REDUCE(reduce_or_bytes, or_bits, 1)
REDUCE(reduce_xor_bytes, xor_bits, 1)
INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)
FLOATING_KERNELS(f16, 2, scaled_f16, float)
FLOATING_KERNELS(bf16, 2, scaled_bf16, float)
FLOATING_KERNELS(f32, 4, product_f32, float)
FLOATING_KERNELS(f64, 8, product_f64, double)

INLINE bits first_of(bits left, bits right)
{
    (void)right;
    return left;
}

static TARGET void copy_kernel(void *to, const void *from, size_t bytes,
                               const struct lookahead *ahead)
{
    apply(first_of, to, from, from, NULL, bytes, 1, ahead);
}

/* ---- The table ---- */

#define ARITHMETIC_OPS(type, ordered)                                                              \
    [CT_SUM] = reduce_sum_##type, [CT_AVERAGE] = reduce_sum_##type,                                \
    [CT_PRODUCT] = reduce_product_##type, [CT_MIN] = reduce_min_##ordered,                         \
    [CT_MAX] = reduce_max_##ordered

#define INTEGER_OPS(type, ordered)                                                                 \
    ARITHMETIC_OPS(type, ordered), [CT_AND] = reduce_and_##type, [CT_OR] = reduce_or_##type,       \
                                   [CT_XOR] = reduce_xor_##type

#define FLOATING_OPS(type) ARITHMETIC_OPS(type, type), [CT_SCALED_SUM] = reduce_sum_##type

#define BY_FLOATING_TYPE(name)                                                                     \
    [CT_FLOAT16] = name##_f16, [CT_BFLOAT16] = name##_bf16, [CT_FLOAT32] = name##_f32,             \
    [CT_FLOAT64] = name##_f64

#define ISA_KERNELS                                                                                \
    .reduce = {[CT_INT8] = {INTEGER_OPS(u8, i8)},    [CT_UINT8] = {INTEGER_OPS(u8, u8)},           \
               [CT_INT16] = {INTEGER_OPS(u16, i16)}, [CT_UINT16] = {INTEGER_OPS(u16, u16)},        \
               [CT_INT32] = {INTEGER_OPS(u32, i32)}, [CT_UINT32] = {INTEGER_OPS(u32, u32)},        \
               [CT_INT64] = {INTEGER_OPS(u64, i64)}, [CT_UINT64] = {INTEGER_OPS(u64, u64)},        \
               [CT_FLOAT16] = {FLOATING_OPS(f16)},   [CT_BFLOAT16] = {FLOATING_OPS(bf16)},         \
               [CT_FLOAT32] = {FLOATING_OPS(f32)},   [CT_FLOAT64] = {FLOATING_OPS(f64)}},          \
    .multiply = {BY_FLOATING_TYPE(multiply)}, .divide = {BY_FLOATING_TYPE(divide)},                \
    .copy = copy_kernel

#endif
