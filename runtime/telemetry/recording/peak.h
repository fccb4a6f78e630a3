/* The rate of a link's fastest bytes. Small messages, a busy receiver and other traffic lower the
 * mean rate of any link, but only a fault keeps it from ever being fast. Start from {0}. */
#ifndef RUNTIME_TELEMETRY_RECORDING_PEAK_H
#define RUNTIME_TELEMETRY_RECORDING_PEAK_H

#include "runtime/telemetry/model/record.h"

#define PEAK_BINS 96

struct peak_meter {
    int64_t bytes; /* these two are the link's totals at the last sample */
    double busy;
    int32_t samples;
    struct {
        double bytes, busy;
    } bins[PEAK_BINS]; /* by rate */
};

/* Takes a sample, once the link's totals have grown by enough bytes and by `least_busy` seconds. */
void peak_observe(struct peak_meter *meter, int64_t bytes, double busy, double least_busy);

/* Sets the link's `peak` and `samples`. */
void peak_describe(const struct peak_meter *meter, struct link *link);

#endif
