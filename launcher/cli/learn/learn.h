/* What the next run can learn from a report. */
#ifndef LAUNCHER_CLI_LEARN_LEARN_H
#define LAUNCHER_CLI_LEARN_LEARN_H

#include "launcher/output/loads.h"
#include "runtime/telemetry/diagnosis/diagnosis.h"
#include "runtime/telemetry/model/groups.h"

/* For like=. matrix_clear() is due whether or not it fails. */
int learn_read_traffic(struct matrix *traffic, const char *path, struct error *error);

/* Adds the shape and the gain to what `coll-topo report` says. `path` is the report's. */
struct learn_output {
    const struct diagnosis *diagnosis;
    const char *path;
    bool json;
};

/* It suits file_write(). */
int learn_print(FILE *out, const void *output);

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
