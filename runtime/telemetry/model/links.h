/* What a process has sent, by host and rail. Start from {0}, and free `items`. */
#ifndef RUNTIME_TELEMETRY_MODEL_LINKS_H
#define RUNTIME_TELEMETRY_MODEL_LINKS_H

#include "runtime/telemetry/model/record.h"

struct links {
    size_t count, capacity;
    struct link *items;
};

/* Without memory it leaves the link out. */
void links_add(struct links *links, const struct link *link);

/* Hands the links to the record: the busiest ones, and for each rail the sum of the others. */
void links_move_to_record(struct links *links, struct record *record);

#endif
