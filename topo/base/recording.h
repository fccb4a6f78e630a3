/* What the launcher tells a task about the report of its job. */
#ifndef TOPO_BASE_RECORDING_H
#define TOPO_BASE_RECORDING_H

#include <stdbool.h>
#include <stdint.h>

#define REPORT_VARIABLE "COLL_TOPO_REPORT"
#define PROFILER_VARIABLE "NCCL_PROFILER_PLUGIN"
#define COLLECTOR_VARIABLE "COLL_TOPO_COLLECTOR" /* "SECRET ADDRESS:PORT,... PATH" */
#define LAYOUT_VARIABLE "COLL_TOPO_LAYOUT"       /* the three numbers of a layout */

struct host_layout {
    int place;                /* of this host in the plan's order; -1 if the plan has no order */
    int stage_stride, stages; /* of the pipeline; 0 without a shape */
};

/* `text` may be NULL. */
struct host_layout layout_decode(const char *text);

/* Replaces %j, %s, %u and %%. Outside Slurm `job` and `step` are NULL, and count as 0. The caller
 * frees the result. NULL without memory. */
char *report_path_expand(const char *pattern, const char *job, const char *step);

/* A pattern that expands to `path`, likewise. */
char *report_path_quote(const char *path);

/* In nanoseconds, from the environment. A bad value gives the default, and a warning if the caller
 * `complains`. */
int64_t report_interval(bool complains);
int64_t stall_notice_time(bool complains);

#endif
