/* Who and where this process is, by what its launcher has told it. */
#ifndef RUNTIME_TELEMETRY_RECORDING_IDENTITY_H
#define RUNTIME_TELEMETRY_RECORDING_IDENTITY_H

#include "runtime/telemetry/model/record.h"
#include "topo/base/location.h"

/* The first of these variables that holds a number from 0 up, or `otherwise`. NULL ends them. */
int identity_number(const char *const variables[], int otherwise);
int identity_local_rank(int otherwise);

/* The plan's. Where that names no rails, they are NCCL's devices, or else the host's interfaces
 * beside the management network. */
void identity_location(struct location *location);

/* CUDA's ordinal of the calling thread's GPU, or -1. */
int identity_current_gpu(void);

/* A record with nothing measured yet. Its GPU is the calling thread's, or else the visible one that
 * `local_rank` picks. */
void identity_init(struct record *record, int rank, int local_rank,
                   const struct location *location);

/* Notes why its GPU is throttled now. If it is not, earlier reasons stay. */
void identity_observe_gpu(struct record *record);

#endif
