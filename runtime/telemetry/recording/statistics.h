/* All that this process has measured, and what each of its teams has. Thread-safe. */
#ifndef RUNTIME_TELEMETRY_RECORDING_STATISTICS_H
#define RUNTIME_TELEMETRY_RECORDING_STATISTICS_H

#include "runtime/call.h"
#include "runtime/membership/health.h"
#include "runtime/telemetry/recording/links.h"

struct team_statistics;

/* NULL without memory. What a closed team held stays in the process's statistics. */
struct team_statistics *team_statistics_open(const struct health *health);
void team_statistics_close(struct team_statistics *team);

/* A call ran between these two readings of clock_now(). */
void team_statistics_note_call(struct team_statistics *team, const struct call *call, int64_t start,
                               int64_t end);

/* A record covers all of a process's groups, so a group need not report if another that holds all
 * its members will, or did after its last call. All members come to the same answer. */
bool team_statistics_must_report(struct team_statistics *team);

/* Likewise for the links of a peer table. */
void process_add_links(struct link_source *source);
void process_close_links(struct link_source *source);

/* Fills `record`, to be reported through the group of `carrier`. Returns 0, or -1 without memory.
 * Release the record in either case. */
int process_take_record(struct team_statistics *carrier, bool is_last, struct record *record);

/* Fills in who this process is, and nothing else. */
void record_identify(struct record *record, const struct peers *peers);

#endif
