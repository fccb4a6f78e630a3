/* The network's steps of the sampled calls, as NCCL's proxy thread tells of them. */
#ifndef RUNTIME_ADAPTERS_NCCL_STEPS_H
#define RUNTIME_ADAPTERS_NCCL_STEPS_H

#include "runtime/adapters/nccl/communicator.h"

/* These return a handle, or NULL. */
void *proxy_op_start(const struct nccl_event *event);
void *step_start(const struct nccl_event *event);

void step_enter(void *handle, int state, size_t bytes);
void step_stop(void *handle);

/* Returns 0, or -1 without memory. */
int steps_describe(const struct communicator *communicator, struct membership *membership);

/* Also frees its links. */
void steps_forget(struct communicator *communicator);

#endif
