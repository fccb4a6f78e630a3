/* Groups of ranks to try schedules on. Destroy them with hierarchy_destroy(). */
#ifndef TESTS_UNIT_RUNTIME_COLL_LAYOUTS_H
#define TESTS_UNIT_RUNTIME_COLL_LAYOUTS_H

#include <stdint.h>

#include "runtime/membership/hierarchy.h"

/* Consecutive ranks fill hosts, and consecutive hosts fill leaves; the last of each may be short.
 */
struct hierarchy *layout_regular(int size, int per_host, int per_leaf, int rails);

/* Uneven hosts on uneven leaves, with rank numbers in no order. */
struct hierarchy *layout_random(int size, uint64_t *seed);

#endif
