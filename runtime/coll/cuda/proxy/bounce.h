/* Pinned buffers for whole messages, kept for reuse because pinning is slow. */
#ifndef RUNTIME_COLL_CUDA_PROXY_BOUNCE_H
#define RUNTIME_COLL_CUDA_PROXY_BOUNCE_H

#include "runtime/coll/cuda/gpu/gpu.h"

struct bounce_buffer {
    struct bounce_buffer *next;
    _Atomic bool busy; /* any thread clears it, once the GPU is done with the bounce buffer */
    size_t capacity;
    struct handshake *handshake; /* starts at 0 */
    char *data;
};

/* A free bounce of the list `*all`, or a new one. Only one thread at a time. NULL on failure. */
struct bounce_buffer *bounce_take(struct bounce_buffer **all, size_t bytes, struct error *error);
void bounce_destroy_all(struct bounce_buffer *all);

#endif
