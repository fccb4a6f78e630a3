/* A job's groups and communicators, put together from its ranks' memberships. */
#ifndef RUNTIME_TELEMETRY_MODEL_GROUPS_H
#define RUNTIME_TELEMETRY_MODEL_GROUPS_H

#include "runtime/telemetry/model/report.h"

struct group_member {
    const struct record *record; /* its `rank` is the job-wide one */
    const struct membership *membership;
};

struct report_group {
    uint64_t id;
    int size;
    int count;                       /* of members that reported; `size` if all did */
    struct group_member *members;    /* in the group's own order */
    int64_t bytes[COLLECTIVE_COUNT]; /* the most of any member */
};

/* Points into the report. */
struct report_groups {
    size_t count;
    struct report_group *items; /* by id */
    struct group_member *members;
};

/* Returns 0, or -1 without memory. Release them in either case. */
int report_groups_init(struct report_groups *groups, const struct report *report);
void report_groups_release(struct report_groups *groups);

/* NULL if there is none. */
const struct group_member *report_group_member(const struct report_group *group, int index);

/* Moves the memberships' sends and links to their records, where the peer has reported. Reading a
 * report does this. Returns 0, or -1 without memory. */
int report_resolve(struct report *report);

#endif
