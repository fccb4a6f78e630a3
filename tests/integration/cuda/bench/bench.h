#ifndef TESTS_INTEGRATION_CUDA_BENCH_BENCH_H
#define TESTS_INTEGRATION_CUDA_BENCH_BENCH_H

#include "tests/integration/cuda/ranks.h"

/* On the stand-in the sizes are tiny: that shows only that the benchmarks run. */
size_t largest_bytes(void);

struct contestant {
    void (*queue)(void *context);
    void *context;
    double seconds; /* per call: the median of several rounds, on the slowest rank */
};

/* Times the contestants in turns, so that a change of clock speed hits all alike. */
void race(struct rank *rank, struct contestant *contestants, int count, int calls);

void bench_kernels(struct rank *rank);
void bench_enqueue(struct rank *rank);
void bench_allreduce(struct rank *rank);

#endif
