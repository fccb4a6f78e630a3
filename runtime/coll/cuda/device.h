/* Operations on CUDA memory. The driver is opened at run time. */
#ifndef RUNTIME_COLL_CUDA_DEVICE_H
#define RUNTIME_COLL_CUDA_DEVICE_H

#include "runtime/core/team.h"

/* Queues `call` on options->stream. For SEND_RECV, `messages` has the `count` that run together,
 * and `call` names them in errors. On failure `error` says why. It keeps its state in
 * group->device, and runs under group->device_lock. */
ct_status device_submit(ct_group *group, const struct call *call, const ct_message *messages,
                        size_t count, const ct_options *options, struct error *error);

/* Keeps the collective that is posted next behind those on the GPU. */
void device_hold_host(struct device *device);

/* At exit: gives the proxy a moment to count what the GPU has finished. Accepts NULL. */
void device_settle(struct device *device);

/* Waits for what is pending, which needs the team to be working still. Accepts NULL. */
void device_destroy(struct device *device);

#endif
