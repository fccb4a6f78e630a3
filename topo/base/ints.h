/* Arrays of indexes: filled, as disjoint sets, and as votes. */
#ifndef TOPO_BASE_INTS_H
#define TOPO_BASE_INTS_H

#include <stdbool.h>

#include "topo/base/array.h"

/* `count` copies of `value`, to be freed. NULL without memory. */
static inline int *ints_create(int count, int value)
{
    int *ints = calloc(count + 1, sizeof *ints);
    for (int i = 0; ints && i < count; i++)
        ints[i] = value;
    return ints;
}

static inline int ints_compare(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;
    return (a > b) - (a < b);
}

/* The commonest value, the least of those that tie, or -1 of none. It sorts `values`. `votes`, if
 * not NULL, receives how often it occurs. */
static inline int ints_mode(int *values, int count, int *votes)
{
    int mode = -1, most = 0;
    qsort(values, count, sizeof *values, ints_compare);
    for (int i = 0, run = 0; i < count; i++) {
        run = i > 0 && values[i] == values[i - 1] ? run + 1 : 1;
        if (run > most) {
            most = run;
            mode = values[i];
        }
    }
    if (votes)
        *votes = most;
    return mode;
}

/* Disjoint sets start as ints_create(count, -1). A set goes by its least member. */
static inline int sets_find(int *sets, int member)
{
    while (sets[member] >= 0) {
        int parent = sets[member];
        if (sets[parent] >= 0)
            sets[member] = sets[parent];
        member = parent;
    }
    return member;
}

/* Returns whether the two were apart. */
static inline bool sets_join(int *sets, int a, int b)
{
    a = sets_find(sets, a);
    b = sets_find(sets, b);
    if (a != b)
        sets[MAX(a, b)] = MIN(a, b);
    return a != b;
}

#endif
