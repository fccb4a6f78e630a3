#ifndef LAUNCHER_PLACEMENT_MAP_BISECT_H
#define LAUNCHER_PLACEMENT_MAP_BISECT_H

#include <stdint.h>

#include "launcher/placement/map/cut.h"

struct bisector {
    struct cutter *cutter;
    int tries;
    uint64_t random;
};

/* Puts exactly `wanted` vertices on side 0 and the rest on side 1, at a low cost; see struct
 * cut_problem. Returns -1 without memory. */
int bisect(struct bisector *bisector, const struct matrix *graph, const double *bias, int wanted,
           int *sides);

#endif
