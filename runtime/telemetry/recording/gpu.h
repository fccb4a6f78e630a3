#ifndef RUNTIME_TELEMETRY_RECORDING_GPU_H
#define RUNTIME_TELEMETRY_RECORDING_GPU_H

#include "runtime/telemetry/model/record.h"

/* Names this rank's GPU in the record: the visible one that its local rank picks. Where no launcher
 * has set that, `place_on_host` stands for it. */
void gpu_identify(struct record *record, int place_on_host);

/* Notes why that GPU is throttled now. If it is not, earlier reasons stay. */
void gpu_observe(struct record *record);

#endif
