/* Inputs whose reductions are exact in every type and in any order, and their results. */
#ifndef LAUNCHER_CLI_BENCH_PATTERN_H
#define LAUNCHER_CLI_BENCH_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

#include "colltopo.h"

#define PATTERN_SCALE 0.5 /* for CT_SCALED_SUM */
#define PATTERN_VALUES 128
#define ALL_REDUCED (-1) /* as a source: the reduction of all ranks' inputs */

struct pattern {
    ct_type type;
    ct_op op;
    bool reduces;
    int ranks;
    uint64_t elements[PATTERN_VALUES]; /* the numbers from 0 up, in that type */
};

void pattern_init(struct pattern *pattern, ct_type type, ct_op op, bool reduces, int ranks);

/* Writes `count` elements of rank `source`'s input, from its element `first` on. */
void pattern_write(const struct pattern *pattern, void *to, int source, size_t first, size_t count);

/* How many elements differ from what pattern_write() would write. */
size_t pattern_count_wrong(const struct pattern *pattern, const void *data, int source,
                           size_t first, size_t count);

#endif
