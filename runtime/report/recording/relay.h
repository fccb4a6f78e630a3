/* Carries records up a wide tree of a group's ranks, and around ranks that are gone. */
#ifndef RUNTIME_REPORT_RECORDING_RELAY_H
#define RUNTIME_REPORT_RECORDING_RELAY_H

#include "runtime/group/group.h"
#include "runtime/report/model/report.h"

#define RELAY_FAN_IN 64

static inline int relay_parent(int rank)
{
    return (rank - 1) / RELAY_FAN_IN;
}

static inline int64_t relay_first_child(int64_t rank)
{
    return rank * RELAY_FAN_IN + 1;
}

/* Hands the report's records to a lower rank. Returns -1 if none takes them, as on rank 0. */
int relay_send(ct_group *group, const struct report *report, bool is_last);

/* Adds the records of one waiting sender to the report. Returns false if none waits. Otherwise
 * `*finished` is the sender if that was its last delivery, or else -1. */
bool relay_receive(ct_group *group, struct report *report, int *finished);

#endif
