/* Operations on CUDA memory. The driver is opened at run time. */
#ifndef RUNTIME_CUDA_DEVICE_H
#define RUNTIME_CUDA_DEVICE_H

#include "runtime/group/group.h"

/* Queues `call` on options->stream. On failure `error` says why. It keeps its state in
 * group->device, and runs under group->device_lock. */
ct_status device_submit(ct_group *group, const struct call *call, const ct_options *options,
                        struct error *error);

/* Waits for what is pending, which needs the group's lanes to be running still. Accepts NULL. */
void device_destroy(struct device *device);

#endif
