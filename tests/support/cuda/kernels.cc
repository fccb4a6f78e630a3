/* The product's kernels, built for the host. A launch runs its threads one after the other. */
#include <cstring>
#include <unistd.h>

#include <cuda_fp16.h>

#include "runtime/coll/cuda/kernels/arguments.h"
#include "tests/support/cuda/standin.h"

/* ---- What runtime/coll/cuda/kernels/machine.cuh gives on a GPU ---- */

#define INLINE static inline
#define SHARED_CODE static
#define UNROLL
#define KERNEL(name, type) static void name(const type &arguments)

using Vector = uint4;
static thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;

template <class T> static T &global(uint64_t address)
{
    REQUIRE(address % sizeof(T) == 0);
    return *static_cast<T *>(memory_at(address, sizeof(T)));
}

static uint32_t load_acquire(uint64_t address)
{
    return __atomic_load_n(&global<uint32_t>(address), __ATOMIC_ACQUIRE);
}

static void store_release(uint64_t address, uint32_t value)
{
    memory_check_signal(address);
    __atomic_store_n(&global<uint32_t>(address), value, __ATOMIC_RELEASE);
}

static void relax()
{
    usleep(20);
}

static float float_of_half(uint16_t half)
{
    return __half2float(__half_raw{half});
}

static uint16_t half_of_float(float value)
{
    return __half_raw(__float2half_rn(value)).x;
}

static void fence_aliases()
{
}

#include "runtime/coll/cuda/kernels/arithmetic.cuh"

static Vector multicast_sum(uint64_t address, ct_type type)
{
    void *copies[MAX_GPUS];
    REQUIRE(address % sizeof(Vector) == 0);
    REQUIRE(type == CT_FLOAT16 || type == CT_BFLOAT16 || type == CT_FLOAT32);
    int count = memory_behind(address, copies);
    Vector sum = *static_cast<Vector *>(copies[0]);
    for (int i = 1; i < count; i++)
        sum = combine(sum, *static_cast<Vector *>(copies[i]), type, CT_SUM);
    return sum;
}

static void multicast_store(uint64_t address, Vector value)
{
    void *copies[MAX_GPUS];
    REQUIRE(address % sizeof(Vector) == 0);
    for (int i = memory_behind(address, copies); i-- > 0;)
        *static_cast<Vector *>(copies[i]) = value;
}

#include "runtime/coll/cuda/kernels/kernels.cu" // NOLINT(bugprone-suspicious-include)

/* Ascending order keeps barriers from waiting in a circle. */
template <class Arguments, void (*body)(const Arguments &)>
static void run(const void *arguments, unsigned blocks, unsigned rows, unsigned threads)
{
    gridDim = {blocks, rows, 1};
    blockDim = {threads, 1, 1};
    for (blockIdx.y = 0; blockIdx.y < rows; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
            for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
                body(*static_cast<const Arguments *>(arguments));
}

const kernel standin_kernels[] = {
    {"move", sizeof(move_arguments), run<move_arguments, move>},
    {"reduce", sizeof(reduce_arguments), run<reduce_arguments, reduce>},
    {"reduce_in_switch", sizeof(switch_arguments), run<switch_arguments, reduce_in_switch>},
    {"barrier", sizeof(barrier_arguments), run<barrier_arguments, barrier>},
    {"latch", sizeof(latch_arguments), run<latch_arguments, latch>},
    {},
};
