/* All that the kernels ask of the GPU beyond C++. */
#ifndef RUNTIME_COLL_CUDA_KERNELS_MACHINE_CUH
#define RUNTIME_COLL_CUDA_KERNELS_MACHINE_CUH

#include "runtime/coll/cuda/kernels/arguments.h"

#define INLINE static __device__ __forceinline__
#define SHARED_CODE static __device__ __noinline__
#define UNROLL _Pragma("unroll")
#define KERNEL(name, type)                                                                         \
    extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, RESIDENT_BLOCKS)                   \
        name(const __grid_constant__ type arguments)

using Vector = uint4;

template <class T> INLINE T &global(uint64_t address)
{
    T *pointer = reinterpret_cast<T *>(address);
    __builtin_assume(__isGlobal(pointer));
    return *pointer;
}

INLINE uint32_t load_acquire(uint64_t address)
{
    uint32_t value;
    asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
    return value;
}

INLINE void store_release(uint64_t address, uint32_t value)
{
    asm volatile("st.release.sys.global.u32 [%0], %1;" : : "l"(address), "r"(value) : "memory");
}

INLINE void relax()
{
    __nanosleep(20);
}

INLINE float float_of_half(uint16_t half)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    return value;
}

INLINE uint16_t half_of_float(float value)
{
    uint16_t half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
    return half;
}

/* Orders accesses to one memory through its own address and through a multicast one. */
INLINE void fence_aliases()
{
    asm volatile("fence.proxy.alias;" : : : "memory");
    __threadfence_system();
}

#if __CUDA_ARCH__ >= 900
#define SWITCH_SUM(form, value, address)                                                           \
    asm volatile("multimem.ld_reduce.relaxed.sys.global.add" form " {%0, %1, %2, %3}, [%4];"       \
                 : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)                      \
                 : "l"(address)                                                                    \
                 : "memory")

INLINE Vector multicast_sum(uint64_t address, ct_type type)
{
    Vector value;
    if (type == CT_FLOAT16)
        SWITCH_SUM(".acc::f32.v4.f16x2", value, address);
    else if (type == CT_BFLOAT16)
        SWITCH_SUM(".acc::f32.v4.bf16x2", value, address);
    else
        SWITCH_SUM(".v4.f32", value, address);
    return value;
}

INLINE void multicast_store(uint64_t address, Vector value)
{
    asm volatile("multimem.st.relaxed.sys.global.v4.f32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(address), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w)
                 : "memory");
}
#else
/* These GPUs report no multicast, so the host never asks for it. */
INLINE Vector multicast_sum(uint64_t, ct_type)
{
    __trap();
    return Vector{};
}

INLINE void multicast_store(uint64_t, Vector)
{
    __trap();
}
#endif

#endif
