/* An algorithm is a pattern, and a composition that lays it over the hierarchy. */
#ifndef RUNTIME_COLL_ALGORITHMS_ALGORITHM_H
#define RUNTIME_COLL_ALGORITHMS_ALGORITHM_H

#include "runtime/coll/algorithms/schedule.h"

struct composition;
struct pattern;

/* Where the automatic choice considers an algorithm. Any may be forced anywhere. */
enum scope {
    ON_ONE_HOST = 1,
    ACROSS_HOSTS = 2,
    WHEN_REPRODUCIBLE = 4,
    WITH_REDUCERS = 8,
};

struct algorithm {
    const char *name;
    const struct composition *composition;
    const struct pattern *pattern;
    unsigned only; /* if not 0, it serves these rather than what its pattern does */
    unsigned scope;
};

/* Entries that serve different collectives may share a name. */
extern const struct algorithm algorithms[];
extern const size_t algorithm_count;

bool algorithm_serves(const struct algorithm *algorithm, enum collective collective);

/* NULL if nothing of that name serves the collective. */
const struct algorithm *algorithm_find(const char *name, enum collective collective);

#endif
