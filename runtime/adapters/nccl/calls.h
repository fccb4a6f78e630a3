/* Collectives, sends and receives, from when NCCL enqueues them to the end of their kernels. */
#ifndef RUNTIME_ADAPTERS_NCCL_CALLS_H
#define RUNTIME_ADAPTERS_NCCL_CALLS_H

#include "runtime/adapters/nccl/communicator.h"

/* These return a handle, or NULL. */
void *call_enqueue(struct communicator *communicator, const struct nccl_event *event);
void *kernel_start(const struct nccl_event *event);

void kernel_note_end(void *handle, uint64_t gpu_time);
void kernel_stop(void *handle);

/* The communicator of a call whose steps are to be timed, or NULL. */
struct communicator *call_take_sample(void *handle);

/* Lets the time that has passed pay for more samples. */
void calls_tick(void);

void calls_describe(const struct communicator *communicator, struct membership *membership);
void calls_forget(const struct communicator *communicator);

#endif
