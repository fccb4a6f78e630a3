#include "runtime/reduce/isa.h"

#ifdef __aarch64__
#include <arm_neon.h>
#include <sys/auxv.h>

#define VECTOR_BYTES 16
#define TARGET
#include "runtime/reduce/vector.h"

INLINE struct widened widen_f16(bits value)
{
    float16x8_t halves = (float16x8_t)value;
    return (struct widened){(f32)vcvt_f32_f16(vget_low_f16(halves)),
                            (f32)vcvt_high_f32_f16(halves)};
}

INLINE bits narrow_f16(struct widened value)
{
    float16x4_t low = vcvt_f16_f32((float32x4_t)value.first);
    return (bits)vcvt_high_f16_f32(low, (float32x4_t)value.second);
}

#include "runtime/reduce/kernels.h"

static bool usable(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ASIMD;
}

const struct isa isa_neon = {"NEON", usable, ISA_KERNELS};
#endif
