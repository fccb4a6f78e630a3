/* The statistics of one of the runtime's teams. Thread-safe. */
#ifndef RUNTIME_TELEMETRY_RECORDING_TEAM_H
#define RUNTIME_TELEMETRY_RECORDING_TEAM_H

#include "runtime/call.h"
#include "runtime/membership/health.h"
#include "runtime/telemetry/recording/statistics.h"

struct team_statistics;

/* Fills in who this process is, and nothing else. */
void record_identify(struct record *record, const struct peers *peers);

/* NULL without memory. Closing returns the number of groups that the rank has left. */
struct team_statistics *team_statistics_open(struct statistics *rank, const struct health *health);
int team_statistics_close(struct team_statistics *team);

/* A call ran between these two readings of clock_now(). */
void team_statistics_note_call(struct team_statistics *team, const struct call *call, int64_t start,
                               int64_t end);

/* A record covers all of a process's groups, so a group need not report if another that holds all
 * its members will, or did after its last call. All members come to the same answer. */
bool team_statistics_must_report(struct team_statistics *team);
void team_statistics_note_last_report(struct team_statistics *carrier);

#endif
