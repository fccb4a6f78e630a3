/* Operations on CUDA memory. The driver is opened at run time. */
#ifndef RUNTIME_CUDA_DEVICE_H
#define RUNTIME_CUDA_DEVICE_H

#include "runtime/group/group.h"

#define PENDING __attribute__((weak))

/* Starts `call`, ordered on options->stream. On failure `error` says why. It keeps its state in
 * group->device, and runs under group->device_lock. */
ct_status device_submit(ct_group *group, const struct call *call, const ct_options *options,
                        struct error *error) PENDING;

/* After the group's lanes have drained. Accepts NULL. */
void device_destroy(struct device *device) PENDING;

#endif
