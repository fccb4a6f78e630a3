/* Vector types for kernels.h. The including file defines VECTOR_BYTES, and TARGET as the attribute
 * that lets a function use its instruction set. */
#ifndef RUNTIME_REDUCE_VECTOR_H
#define RUNTIME_REDUCE_VECTOR_H

#include <stdint.h>
#include <string.h>

#include "runtime/reduce/isa.h"

#define INLINE static inline __attribute__((always_inline)) TARGET
#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES)))

typedef VECTOR_OF(int8_t) i8;
typedef VECTOR_OF(uint8_t) u8;
typedef VECTOR_OF(int16_t) i16;
typedef VECTOR_OF(uint16_t) u16;
typedef VECTOR_OF(int32_t) i32;
typedef VECTOR_OF(uint32_t) u32;
typedef VECTOR_OF(int64_t) i64;
typedef VECTOR_OF(uint64_t) u64;
typedef VECTOR_OF(float) f32;
typedef VECTOR_OF(double) f64;
typedef u32 bits; /* a vector of any type */

/* A vector of 16-bit floats, widened. Which lane goes where is up to each widen and narrow pair. */
struct widened {
    f32 first, second;
};

/* `yes` in the lanes where the comparison `mask` holds, and `no` in the others. */
#define PICK(mask, yes, no) (((bits)(mask) & (bits)(yes)) | (~(bits)(mask) & (bits)(no)))

INLINE bits load(const char *from)
{
    bits value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store(char *to, bits value)
{
    memcpy(to, &value, sizeof value);
}

#ifndef HAS_MASKED_ACCESS
/* These move fewer bytes than a vector holds. */
INLINE bits load_part(const char *from, size_t bytes)
{
    bits value = {0};
    memcpy(&value, from, bytes);
    return value;
}

INLINE void store_part(char *to, bits value, size_t bytes)
{
    memcpy(to, &value, bytes);
}
#endif

#endif
