/* Buffers in sizes that are powers of two. They are kept once made, so a steady state allocates
 * nothing, and the last one returned is the next one taken, while it is still cached. */
#ifndef RUNTIME_MEMORY_POOL_H
#define RUNTIME_MEMORY_POOL_H

#include <stdlib.h>

#include "runtime/memory/cache_line.h"

/* Start from {0}. */
struct pool {
    void *free[64];
};

static inline int pool_class(size_t bytes)
{
    return 64 - __builtin_clzl((bytes - 1) | (CACHE_LINE - 1));
}

/* `bytes` is not 0. NULL without memory. */
static inline void *pool_take(struct pool *pool, size_t bytes)
{
    void **list = &pool->free[pool_class(bytes)], *buffer = *list;
    if (!buffer)
        return aligned_alloc(CACHE_LINE, (size_t)1 << pool_class(bytes));
    *list = *(void **)buffer;
    return buffer;
}

/* `bytes` is what was asked for. */
static inline void pool_give(struct pool *pool, void *buffer, size_t bytes)
{
    *(void **)buffer = pool->free[pool_class(bytes)];
    pool->free[pool_class(bytes)] = buffer;
}

static inline void pool_release(struct pool *pool)
{
    for (int i = 0; i < 64; i++)
        for (void *buffer; (buffer = pool->free[i]); free(buffer))
            pool->free[i] = *(void **)buffer;
}

#endif
