#include "runtime/reduce/isa.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,f16c")))
#include "runtime/reduce/vector.h"

INLINE struct widened widen_f16(bits value)
{
    return (struct widened){_mm256_cvtph_ps(_mm256_castsi256_si128((__m256i)value)),
                            _mm256_cvtph_ps(_mm256_extracti128_si256((__m256i)value, 1))};
}

INLINE bits narrow_f16(struct widened value)
{
    return (bits)_mm256_set_m128i(_mm256_cvtps_ph(value.second, _MM_FROUND_TO_NEAREST_INT),
                                  _mm256_cvtps_ph(value.first, _MM_FROUND_TO_NEAREST_INT));
}

#include "runtime/reduce/kernels.h"

static bool usable(void)
{
    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           (ecx & bit_F16C);
}

const struct isa isa_avx2 = {"AVX2", usable, ISA_KERNELS};
#endif
