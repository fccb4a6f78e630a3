/* Tells GPU memory from host memory, without starting any GPU driver. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_GPU_H
#define RUNTIME_ADAPTERS_MPI_SERVE_GPU_H

#include <stdbool.h>

enum location {
    IN_HOST = 1,
    IN_CUDA = 2,
    IN_OTHER_GPU = 4
};

/* Whether this process could come to hold GPU memory, now or later. */
bool gpu_possible(void);

/* Whether it has begun to use a GPU. */
bool gpu_in_use(void);

enum location gpu_locate(const void *address);

#endif
