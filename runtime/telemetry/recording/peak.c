#include "runtime/telemetry/recording/peak.h"

#include <math.h>

#include "topo/base/array.h"

#define LEAST_BYTES (128 << 10)
#define LOWEST_RATE 1e5
#define BINS_TO_A_DOUBLING 4
#define FASTEST_SHARE 0.25

void peak_observe(struct peak_meter *meter, int64_t bytes, double busy, double least_busy)
{
    double new_bytes = (double)(bytes - meter->bytes), new_busy = busy - meter->busy;
    if (new_bytes < LEAST_BYTES || new_busy < least_busy)
        return;
    double place = BINS_TO_A_DOUBLING * log2(new_bytes / new_busy / LOWEST_RATE);
    int bin = (int)MAX(0, MIN(PEAK_BINS - 1, place));
    meter->bins[bin].bytes += new_bytes;
    meter->bins[bin].busy += new_busy;
    meter->samples += meter->samples < INT32_MAX;
    meter->bytes = bytes;
    meter->busy = busy;
}

void peak_describe(const struct peak_meter *meter, struct link *link)
{
    double wanted = FASTEST_SHARE * (double)meter->bytes, bytes = 0, busy = 0;
    for (int bin = PEAK_BINS; bin-- > 0 && bytes < wanted;) {
        if (meter->bins[bin].bytes == 0)
            continue;
        double share = MIN(1, (wanted - bytes) / meter->bins[bin].bytes);
        bytes += share * meter->bins[bin].bytes;
        busy += share * meter->bins[bin].busy;
    }
    link->peak = busy > 0 ? (float)(bytes / busy) : 0;
    link->samples = meter->samples;
}
