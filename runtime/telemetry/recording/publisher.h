/* One thread that reports this process's ranks without any team: to the collector or, where there
 * is none to be reached, into the file. It reports now and then, when a rank has been quiet for
 * long, and at exit. */
#ifndef RUNTIME_TELEMETRY_RECORDING_PUBLISHER_H
#define RUNTIME_TELEMETRY_RECORDING_PUBLISHER_H

#include "runtime/telemetry/recording/delivery.h"
#include "topo/base/clock.h"

#define PUBLISHER_PATIENCE (6 * SECOND)

/* Calls after the first do nothing. */
int publisher_start(const char *pattern, struct error *error);

/* Has the thread also call `tick`, many times a second. */
void publisher_call_often(void (*tick)(void));

/* How the latest group ended: its failure, or NULL. */
void publisher_set_outcome(const char *failure);

/* Reports now, and waits for that for at most `patience`. */
void publisher_flush(bool has_ended, int64_t patience);

#endif
