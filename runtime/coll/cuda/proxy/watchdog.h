/* A GPU that has faulted sets no more flags, and only a CUDA call shows why. Such a call can block
 * behind one of the program's, so it gets a thread that nothing else depends on. */
#ifndef RUNTIME_COLL_CUDA_PROXY_WATCHDOG_H
#define RUNTIME_COLL_CUDA_PROXY_WATCHDOG_H

#include "runtime/coll/cuda/proxy/messages.h"
#include "runtime/coll/cuda/proxy/operations.h"

struct watchdog;

/* Fails the group if the GPU faults while `proxy` or `messages` have work pending. */
struct watchdog *watchdog_create(const struct proxy *proxy, const struct message_proxy *messages,
                                 struct error *error);

/* Accepts NULL. */
void watchdog_destroy(struct watchdog *watch);

#endif
