#include "runtime/reduce/reduce.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "runtime/reduce/isa.h"

const struct isa *const isa_list[] = {
#if defined __x86_64__
    &isa_avx512,
    &isa_avx2,
#elif defined __aarch64__
    &isa_neon,
#endif
    &isa_portable,
    NULL,
};

const struct isa *isa_chosen(void)
{
    /* Threads that race here all store the same pointer, to constant data. */
    static const struct isa *_Atomic chosen;
    const struct isa *isa = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (isa)
        return isa;
    const struct isa *const *candidate = isa_list;
    while (candidate[1] && !candidate[0]->usable())
        candidate++;
    atomic_store_explicit(&chosen, *candidate, memory_order_relaxed);
    return *candidate;
}

const char *reduce_isa_name(void)
{
    return isa_chosen()->name;
}

reduce_fn reduce_kernel(ct_type type, ct_op op)
{
    if ((unsigned)type >= TYPE_COUNT || (unsigned)op >= OP_COUNT)
        return NULL;
    return isa_chosen()->reduce[type][op];
}

void reduce_scale(void *to, const void *from, size_t count, ct_type type, double factor)
{
    isa_chosen()->multiply[type](to, from, count, factor);
}

/* The quotient of two integers below 2^32 is too far from the next whole number for a double to
 * round up to it, and a division of doubles is the quicker one. */
#define DIVIDE(name, type, arithmetic)                                                             \
    static void name(char *data, size_t count, double divisor)                                     \
    {                                                                                              \
        for (size_t i = 0; i < count; i++) {                                                       \
            type value;                                                                            \
            memcpy(&value, data + i * sizeof value, sizeof value);                                 \
            value = (type)(value / (arithmetic)divisor);                                           \
            memcpy(data + i * sizeof value, &value, sizeof value);                                 \
        }                                                                                          \
    }

DIVIDE(divide_int8, int8_t, double)
DIVIDE(divide_uint8, uint8_t, double)
DIVIDE(divide_int16, int16_t, double)
DIVIDE(divide_uint16, uint16_t, double)
DIVIDE(divide_int32, int32_t, double)
DIVIDE(divide_uint32, uint32_t, double)
DIVIDE(divide_int64, int64_t, int64_t)
DIVIDE(divide_uint64, uint64_t, uint64_t)

void reduce_divide(void *data, size_t count, ct_type type, double divisor)
{
    static void (*const divide_integers[])(char *, size_t, double) = {
        [CT_INT8] = divide_int8,     [CT_UINT8] = divide_uint8,   [CT_INT16] = divide_int16,
        [CT_UINT16] = divide_uint16, [CT_INT32] = divide_int32,   [CT_UINT32] = divide_uint32,
        [CT_INT64] = divide_int64,   [CT_UINT64] = divide_uint64,
    };
    if (type_is_floating(type))
        isa_chosen()->divide[type](data, data, count, divisor);
    else
        divide_integers[type](data, count, divisor);
}

void reduce_copy(void *to, const void *from, size_t bytes, const struct lookahead *ahead)
{
    isa_chosen()->copy(to, from, bytes, ahead);
}
