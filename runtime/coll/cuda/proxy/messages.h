/* Sends and receives of CUDA memory. A message passes whole through a bounce buffer, so a send
 * never holds its stream for the receiver, and the other end may use host memory. A thread carries
 * bounces between the streams and the team's messages, and never calls CUDA. */
#ifndef RUNTIME_COLL_CUDA_PROXY_MESSAGES_H
#define RUNTIME_COLL_CUDA_PROXY_MESSAGES_H

#include "runtime/coll/cuda/proxy/bounce.h"
#include "runtime/core/team.h"

struct message_proxy;

struct message_proxy *message_proxy_create(ct_group *group, struct error *error);

/* Queues `call` on gpu->stream. A failure is the GPU's. */
void message_proxy_submit(struct message_proxy *messages, struct gpu *gpu,
                          struct bounce_buffer **bounces, const struct call *call,
                          ct_request **request);

bool message_proxy_pending(const struct message_proxy *messages);

/* Waits for what is pending. Accepts NULL. */
void message_proxy_destroy(struct message_proxy *messages);

#endif
