/* The transport between peers of one host: a ring in each direction. */
#ifndef RUNTIME_TRANSPORT_SHM_SHM_H
#define RUNTIME_TRANSPORT_SHM_SHM_H

#include "runtime/transport/shm/segment.h"
#include "runtime/transport/worker.h"

/* `segment` is mapped, and outlives the transport. It needs the context's lock. NULL on failure. */
struct transport *shm_transport_create(struct worker *worker, const struct segment *segment,
                                       struct error *error);

#endif
