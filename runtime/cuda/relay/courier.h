/* Sends and receives of CUDA memory. A message passes whole through a parcel, so a send never holds
 * its stream for the receiver, and the other end may use host memory. A thread carries parcels
 * between the streams and the group's message lane, and never calls CUDA. */
#ifndef RUNTIME_CUDA_RELAY_COURIER_H
#define RUNTIME_CUDA_RELAY_COURIER_H

#include "runtime/cuda/relay/parcel.h"
#include "runtime/group/group.h"

struct courier;

struct courier *courier_create(ct_group *group, struct error *error);

/* Queues `call` on gpu->stream. A failure is the GPU's. */
void courier_submit(struct courier *courier, struct gpu *gpu, struct parcel **parcels,
                    const struct call *call, ct_request **request);

bool courier_pending(const struct courier *courier);

/* Waits for what is pending. Accepts NULL. */
void courier_destroy(struct courier *courier);

#endif
