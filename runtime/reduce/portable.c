/* For any CPU: the compiler maps these vectors to what the baseline instruction set has. */
#define VECTOR_BYTES 16
#define TARGET
#include "runtime/reduce/vector.h"

#define EXPONENT_SHIFT ((127 - 15) << 23) /* between the biases of float32 and float16 */

/* Converts the float16 in the low half of each lane. */
INLINE f32 f32_of_f16(bits value)
{
    i32 magnitude = (i32)(value & 0x7fff);
    i32 normal = (magnitude << 13) + EXPONENT_SHIFT;
    f32 subnormal = __builtin_convertvector(magnitude, f32) * 0x1p-24F;
    bits wide = PICK(magnitude < 0x0400, subnormal, normal);
    return (f32)(PICK(magnitude < 0x7c00, wide, wide | 0x7f800000) | (value & 0x8000) << 16);
}

/* To nearest, ties to even. Floats in [0.5, 1) are as far apart as float16's subnormals, so adding
 * 0.5 rounds those. */
INLINE bits f16_of_f32(f32 value)
{
    bits magnitude = (bits)value & 0x7fffffff;
    bits normal = (magnitude - EXPONENT_SHIFT + 0x0fff + (magnitude >> 13 & 1)) >> 13;
    bits subnormal = (bits)((f32)magnitude + 0.5F) & 0x07ff;
    bits finite = PICK((f32)magnitude < 0x1p-14F, subnormal, normal);
    bits beyond = 0x7c00 | ((bits)((i32)magnitude > 0x7f800000) & 0x0200);
    return PICK((f32)magnitude < 0x1p16F, finite, beyond) | ((bits)value >> 16 & 0x8000);
}

INLINE struct widened widen_f16(bits value)
{
    return (struct widened){f32_of_f16(value), f32_of_f16(value >> 16)};
}

INLINE bits narrow_f16(struct widened value)
{
    return f16_of_f32(value.first) | f16_of_f32(value.second) << 16;
}

#include "runtime/reduce/kernels.h"

static bool usable(void)
{
    return true;
}

const struct isa isa_portable = {"portable", usable, ISA_KERNELS};
