/* Element-wise kernels for host memory, chosen for the CPU at run time. Every instruction set gives
 * the same bits. Pointers need no alignment, and `to` may be the same as any source. */
#ifndef RUNTIME_REDUCE_REDUCE_H
#define RUNTIME_REDUCE_REDUCE_H

#include <stdbool.h>
#include <stddef.h>

#include "colltopo.h"
#include "runtime/reduce/lookahead.h"

#define TYPE_COUNT (CT_FLOAT64 + 1)
#define OP_COUNT (CT_XOR + 1)

static inline size_t type_size(ct_type type)
{
    static const unsigned char sizes[TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    return sizes[type];
}

static inline bool type_is_floating(ct_type type)
{
    return type >= CT_FLOAT16;
}

static inline const char *type_name(ct_type type)
{
    static const char *const names[TYPE_COUNT] = {
        "int8",  "uint8",  "int16",   "uint16",   "int32",   "uint32",
        "int64", "uint64", "float16", "bfloat16", "float32", "float64",
    };
    return (unsigned)type < TYPE_COUNT ? names[type] : "unknown type";
}

static inline const char *op_name(ct_op op)
{
    static const char *const names[OP_COUNT] = {
        "sum", "scaled_sum", "product", "min", "max", "average", "and", "or", "xor",
    };
    return (unsigned)op < OP_COUNT ? names[op] : "unknown op";
}

/* to = left (op) right. Half types are widened to float32 and rounded once; integers wrap. Every
 * NaN result is the positive quiet NaN with no payload, and -0 is less than +0, so swapping the
 * operands never changes a bit. */
typedef void (*reduce_fn)(void *to, const void *left, const void *right, size_t count,
                          const struct lookahead *ahead);

/* NULL if `op` does not apply to `type`. CT_SCALED_SUM and CT_AVERAGE give the sum's kernel. */
reduce_fn reduce_kernel(ct_type type, ct_op op);

/* to = from * factor, for floating types. All but float64 round the factor to float32 first. */
void reduce_scale(void *to, const void *from, size_t count, ct_type type, double factor);

/* data /= divisor, in place. For integer types the divisor is a positive whole number. */
void reduce_divide(void *data, size_t count, ct_type type, double divisor);

/* to = from. Unlike memcpy(), it can look ahead. */
void reduce_copy(void *to, const void *from, size_t bytes, const struct lookahead *ahead);

/* The instruction set in use, for people. */
const char *reduce_isa_name(void);

#endif
