/* A job's parallelism: a grid of ranks, with one axis for each kind of traffic. Needs only libc. */
#ifndef LAUNCHER_SPEC_SHAPE_H
#define LAUNCHER_SPEC_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#include "topo/base/error.h"

#define SHAPE_MAX_RANKS 16777216
#define SHAPE_MAX_WEIGHT 1000000
#define SHAPE_TEXT_SIZE 80

/* The expert axis is no factor of the grid: it is a second grid on the ranks of each stage. */
enum axis {
    AXIS_TP,
    AXIS_CP,
    AXIS_DP,
    AXIS_PP,
    AXIS_EP,
    AXIS_COUNT,
};

/* {0} is no shape, which is planned as one ring. */
struct shape {
    int size[AXIS_COUNT]; /* 0 where left out */
    int factor_count;
    enum axis factors[AXIS_EP]; /* fastest first */
};

extern const char *const axis_names[AXIS_COUNT + 1]; /* ends with NULL */
extern const int axis_default_weights[AXIS_COUNT];

bool shape_given(const struct shape *shape);

/* Completes `shape` for `count` ranks: dp is worked out, and axes left out get size 1. An error
 * shows the arithmetic, and calls the ranks `noun`. */
int shape_fit(const struct shape *shape, int64_t count, const char *noun, struct shape *fitted,
              struct error *error);

/* The distance between neighbours on a factor axis of a fitted shape. */
int shape_stride(const struct shape *shape, enum axis axis);

/* Writes the axes above size 1 as in a SPEC, and returns `text`. */
const char *shape_format(const struct shape *shape, char text[SHAPE_TEXT_SIZE]);

#endif
