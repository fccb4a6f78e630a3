/* Records what teams do, for the file that COLL_TOPO_REPORT names. */
#ifndef RUNTIME_TELEMETRY_RECORDER_H
#define RUNTIME_TELEMETRY_RECORDER_H

#include "runtime/call.h"
#include "runtime/membership/connect/manager.h"
#include "runtime/telemetry/recording/waiting.h"
#include "runtime/transport/meter.h"
#include "topo/base/recording.h"

/* One thread reports for all the teams of a peer table. NULL, after a warning, if this rank cannot
 * record. Destroy it after its recorders; that accepts NULL. */
struct reporter *reporter_create(struct inbox *inbox, struct link_source *links, const char *path);
void reporter_destroy(struct reporter *reporter);

/* Called on every rank of a team before it is used, if rank 0 was given a report. NULL, after a
 * warning, if this rank cannot record. */
struct recorder *recorder_create(struct reporter *reporter, const struct health *health);

/* A call ran between these two readings of clock_now(). */
void recorder_note(struct recorder *recorder, const struct call *call, int64_t start, int64_t end);

/* The first failed call waits a moment for the report, since its caller may end the job at once. */
void recorder_await_report(struct recorder *recorder);

/* Called when the team is destroyed, or at exit, while its connections still exist. Accepts NULL.
 */
void recorder_destroy(struct recorder *recorder);

#endif
