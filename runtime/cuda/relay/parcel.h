/* Pinned buffers for whole messages, kept for reuse because pinning is slow. */
#ifndef RUNTIME_CUDA_RELAY_PARCEL_H
#define RUNTIME_CUDA_RELAY_PARCEL_H

#include "runtime/cuda/gpu/gpu.h"

struct parcel {
    struct parcel *next;
    _Atomic bool busy; /* any thread clears it, once the GPU is done with the parcel */
    size_t capacity;
    struct handshake *handshake; /* starts at 0 */
    char *data;
};

/* A free parcel of the list `*all`, or a new one. Only one thread at a time. NULL on failure. */
struct parcel *parcel_take(struct parcel **all, size_t bytes, struct error *error);
void parcels_destroy(struct parcel *all);

#endif
