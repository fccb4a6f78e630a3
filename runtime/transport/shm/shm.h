/* The transport between ranks of one host. */
#ifndef RUNTIME_TRANSPORT_SHM_SHM_H
#define RUNTIME_TRANSPORT_SHM_SHM_H

#include "runtime/transport/shm/segment.h"
#include "runtime/transport/transport.h"

struct transport *shm_transport_create(const struct segment *segment,
                                       const struct transport_config *config, struct error *error);

/* Wakes every local rank that sleeps on this lane. Call it after writing to a board. */
void shm_wake_all(struct transport *transport);

#endif
