/* What a process has sent, by host and rail. Start from {0}, and free `items`. */
#ifndef RUNTIME_REPORT_RECORDING_LINKS_H
#define RUNTIME_REPORT_RECORDING_LINKS_H

#include "runtime/group/group.h"
#include "runtime/report/model/record.h"

struct links {
    size_t count, capacity;
    struct link *items;
};

/* Without memory these leave links out. */
void links_add(struct links *links, const struct link *link);
void links_add_group(struct links *links, ct_group *group);

/* Hands the links to the record: the busiest ones, and for each rail the sum of the others. */
void links_move_to_record(struct links *links, struct record *record);

#endif
