#include "runtime/reduce/isa.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512bw,avx512dq")))
#define HAS_MASKED_ACCESS
#include "runtime/reduce/vector.h"

INLINE bits load_part(const char *from, size_t bytes)
{
    return (bits)_mm512_maskz_loadu_epi8((UINT64_C(1) << bytes) - 1, from);
}

INLINE void store_part(char *to, bits value, size_t bytes)
{
    _mm512_mask_storeu_epi8(to, (UINT64_C(1) << bytes) - 1, (__m512i)value);
}

INLINE struct widened widen_f16(bits value)
{
    return (struct widened){_mm512_cvtph_ps(_mm512_castsi512_si256((__m512i)value)),
                            _mm512_cvtph_ps(_mm512_extracti64x4_epi64((__m512i)value, 1))};
}

INLINE bits narrow_f16(struct widened value)
{
    __m256i low = _mm512_maskz_cvtps_ph(0xffff, value.first, _MM_FROUND_TO_NEAREST_INT);
    __m256i high = _mm512_maskz_cvtps_ph(0xffff, value.second, _MM_FROUND_TO_NEAREST_INT);
    return (bits)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

#include "runtime/reduce/kernels.h"

static bool usable(void)
{
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq");
}

const struct isa isa_avx512 = {"AVX-512", usable, ISA_KERNELS};
#endif
