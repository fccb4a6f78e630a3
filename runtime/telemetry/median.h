#ifndef RUNTIME_TELEMETRY_MEDIAN_H
#define RUNTIME_TELEMETRY_MEDIAN_H

#include <stdlib.h>

static inline int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorts at least one value. Of two middle values it returns the lower. */
static inline double sort_for_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
    return values[(count - 1) / 2];
}

#endif
