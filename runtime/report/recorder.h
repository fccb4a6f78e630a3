/* Records what a group does, for the file that COLL_TOPO_REPORT names. */
#ifndef RUNTIME_REPORT_RECORDER_H
#define RUNTIME_REPORT_RECORDER_H

#include "runtime/group/group.h"

#define REPORT_VARIABLE "COLL_TOPO_REPORT"

/* Called on every rank once the group works, if rank 0 was given a report. NULL, after a warning,
 * if this rank cannot record. */
struct recorder *recorder_create(ct_group *group, const char *path);

/* Around each collective, on the thread that runs it. */
void recorder_enter(struct recorder *recorder);
void recorder_leave(struct recorder *recorder, const struct call *call);

/* Called when the group is destroyed, or at exit, while its connections still exist. */
void recorder_destroy(struct recorder *recorder);

#endif
