/* The least time in which a host's NICs could carry its part of an operation. */
#ifndef RUNTIME_TELEMETRY_DIAGNOSIS_BOUND_H
#define RUNTIME_TELEMETRY_DIAGNOSIS_BOUND_H

#include "runtime/telemetry/model/report.h"

struct capacity {
    double host_rate; /* in bytes per second; 0 if unknown */
    bool is_rated;    /* by the NICs; otherwise it is the most that the job's links reached */
    int ranks_per_host;
};

struct capacity report_capacity(const struct report *report);

/* In seconds; 0 where there is none, as inside a host. */
double operation_bound(const struct capacity *capacity, const struct operation *operation);

/* The bound over the median call's time. */
double operation_share_of_bound(const struct capacity *capacity, const struct operation *operation);

#endif
