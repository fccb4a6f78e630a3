/* Carries records up a wide tree of a team's ranks, and around ranks that are gone. */
#ifndef RUNTIME_TELEMETRY_RECORDING_RELAY_H
#define RUNTIME_TELEMETRY_RECORDING_RELAY_H

#include "runtime/membership/connect/manager.h"
#include "runtime/telemetry/model/report.h"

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
int relay_send(const struct health *health, const struct report *report, bool is_last);

/* Adds the records of the delivery on `fd` to the report. */
void relay_receive(int fd, struct report *report);

#endif
