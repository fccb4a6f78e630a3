/* Mistakes in a call that would otherwise show only later, as a fault that ends the CUDA context.
 */
#ifndef RUNTIME_COLL_CUDA_SCREEN_H
#define RUNTIME_COLL_CUDA_SCREEN_H

#include "runtime/coll/cuda/gpu/driver.h"
#include "runtime/core/team.h"

/* Finds the context of `stream`. `bound` is the one that the group already uses, or NULL. */
ct_status screen_context(CUstream stream, CUcontext bound, CUcontext *context, struct error *error);

/* With that context current. */
ct_status screen_call(const struct call *call, const struct members *members, CUstream stream,
                      struct error *error);

#endif
