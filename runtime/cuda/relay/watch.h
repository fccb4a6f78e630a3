/* A GPU that has faulted sets no more flags, and only a CUDA call shows why. Such a call can block
 * behind one of the program's, so it gets a thread that nothing else depends on. */
#ifndef RUNTIME_CUDA_RELAY_WATCH_H
#define RUNTIME_CUDA_RELAY_WATCH_H

#include "runtime/cuda/relay/courier.h"
#include "runtime/cuda/relay/errand.h"

struct watch;

/* Fails the group if the GPU faults while `errands` or `courier` have work pending. */
struct watch *watch_create(const struct errands *errands, const struct courier *courier,
                           struct error *error);

/* Accepts NULL. */
void watch_destroy(struct watch *watch);

#endif
