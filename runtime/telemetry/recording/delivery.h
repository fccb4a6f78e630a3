/* Hands part of a report to the collector that runs beside srun.
 *
 * A delivery is one connection: a greeting, and a report's JSON. The answer is a uint32_t, the
 * milliseconds after which the collector wants the next. */
#ifndef RUNTIME_TELEMETRY_RECORDING_DELIVERY_H
#define RUNTIME_TELEMETRY_RECORDING_DELIVERY_H

#include "runtime/membership/rendezvous/protocol.h"
#include "runtime/telemetry/model/report.h"

#define DELIVERY_SIZE_LIMIT (64 << 20)

struct delivery_greeting {
    char secret[SECRET_LENGTH];
    uint32_t length;
};

/* The value of COLLECTOR_VARIABLE, if that collector writes `pattern`; else NULL. */
const char *delivery_collector(const char *pattern);

/* `collector` is such a value, whose addresses it puts in a better order. Returns the nanoseconds
 * until the next delivery, or -1. */
int64_t delivery_send(char *collector, const struct report *report);

#endif
