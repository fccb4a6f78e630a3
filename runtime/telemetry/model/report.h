/* The records of a job's ranks. Start from {0}. */
#ifndef RUNTIME_TELEMETRY_MODEL_REPORT_H
#define RUNTIME_TELEMETRY_MODEL_REPORT_H

#include "runtime/telemetry/model/record.h"
#include "topo/base/location.h"

#define REPORT_VERSION 1

enum job_state {
    JOB_RUNNING,
    JOB_FINISHED,
    JOB_FAILED,
};

/* What one NIC carried while the step ran, by the kernel's counters. Other jobs' traffic counts. */
struct nic_counters {
    char name[RECORD_NAME_SIZE];
    bool is_management;
    int64_t sent, received;
};

struct host_counters {
    char host[RECORD_NAME_SIZE];
    double elapsed;
    int wait_status; /* of its first task that failed; only on the way to the collector */
    size_t nic_count;
    struct nic_counters *nics;
};

struct report {
    char job[RECORD_NAME_SIZE]; /* Slurm's job and step, or "" */
    enum job_state state;
    char failure[512];     /* the latest, even if the job went on */
    char last_stall[1024]; /* the latest that was announced */
    int64_t written_ms;    /* since 1970 */
    size_t count, capacity;
    struct record *records; /* by rank */
    size_t host_count, host_capacity;
    struct host_counters *hosts;
};

const char *job_state_name(enum job_state state);

void report_release(struct report *report);

/* Takes over `record`, whatever the result. Of two records of one process the newer stays; one of
 * another process under the same rank stays only if it `displaces`. -1 without memory. */
int report_add(struct report *report, struct record *record, bool displaces);

/* Likewise. Counters of the same host are replaced. */
int report_add_host(struct report *report, struct host_counters *host);

/* Moves the records, hosts and failure of `from` to `report`, and releases `from`. */
int report_absorb(struct report *report, struct report *from, bool displaces);

/* NULL without memory. */
json_t *host_counters_to_json(const struct host_counters *host);

/* On failure `report` needs no release. */
int report_read(struct report *report, const char *path, struct error *error);
int report_parse(struct report *report, const char *text, size_t length, const char *name,
                 struct error *error);

/* The longest time that any rank or host has recorded. */
double report_elapsed(const struct report *report);

/* The seconds from when a record was taken to when the report was written. */
double report_age_of(const struct report *report, const struct record *record);

/* One entry for each operation and size: the highest count and maximum of any rank, and the middle
 * rank's other figures. The caller frees it. NULL without memory. */
struct operation *report_operations(const struct report *report, size_t *count);

/* Sums the links of `count` records, rail by rail. Returns the number of rails. */
int records_sum_rails(const struct record *records, size_t count, struct link rails[MAX_RAILS]);

#endif
