/* All that this process has measured, with an account for each of its groups. Thread-safe. */
#ifndef RUNTIME_REPORT_RECORDING_LEDGER_H
#define RUNTIME_REPORT_RECORDING_LEDGER_H

#include "runtime/group/group.h"
#include "runtime/report/model/record.h"

struct account;

/* NULL without memory. What a closed account held stays in the ledger. */
struct account *account_open(ct_group *group);
void account_close(struct account *account);

/* A call ran between these two readings of clock_now(). */
void account_note_call(struct account *account, const struct call *call, int64_t start,
                       int64_t end);

/* A record covers all of a process's groups, so a group need not report if another that holds all
 * its members will, or did after its last call. All members come to the same answer. */
bool account_must_report(struct account *account);

/* Fills `record`, to be reported through the group of `carrier`. Returns 0, or -1 without memory.
 * Release the record in either case. */
int ledger_take_record(struct account *carrier, bool is_last, struct record *record);

/* Fills in who this process is, and nothing else. */
void record_identify(struct record *record, const ct_group *group);

#endif
