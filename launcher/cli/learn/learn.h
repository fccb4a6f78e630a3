/* What the next run can learn from a report. */
#ifndef LAUNCHER_CLI_LEARN_LEARN_H
#define LAUNCHER_CLI_LEARN_LEARN_H

#include <stdio.h>

#include "launcher/plan.h"
#include "runtime/telemetry/model/groups.h"

/* For like=. matrix_clear() is due whether or not it fails. */
int learn_read_traffic(struct matrix *traffic, const char *path, struct error *error);

/* The job's shape, and what like= would gain on the same hosts. `path` is the report's. These
 * return -1 and NULL without memory. */
int learn_print_next_run(FILE *out, const struct report *report, const char *path);
json_t *learn_describe_next_run(const struct report *report);

/* ---- Within this folder ---- */

struct job_traffic {
    const struct report *report;
    struct report_groups groups;
    int64_t ranks; /* of the job, not all of which need have reported */
};

/* These two return -1 without memory. */

/* report_groups_release() is due either way. */
int job_traffic_init(struct job_traffic *job, const struct report *report);
int job_traffic_matrix(const struct job_traffic *job, struct matrix *traffic);

/* What each member sends to the next, with the group's collectives run as rings; and what it sends
 * to all others together in its all-to-alls. */
double group_ring_bytes(const struct report_group *group);
double group_alltoall_bytes(const struct report_group *group);

#define LEARNED_SPEC_SIZE 256

struct learned_shape {
    char spec[LEARNED_SPEC_SIZE]; /* "" if the traffic has no shape */
    double share;                 /* of the bytes, that its axes carry */
};

/* All ranks must have reported. */
struct learned_shape learn_shape(const struct job_traffic *job);

#endif
