#include "tests/unit/runtime/coll/layouts.h"

#include "tests/unit/unit.h"
#include "topo/base/array.h"

static struct hierarchy *finish(struct labels *locations, int size, int rails)
{
    struct hierarchy *hierarchy = hierarchy_create(locations, NULL, size, rails);
    free(locations);
    if (!hierarchy)
        abort();
    return hierarchy;
}

static struct labels *locations_for(int size)
{
    struct labels *locations = calloc(size, sizeof *locations);
    if (!locations)
        abort();
    return locations;
}

struct hierarchy *layout_regular(int size, int per_host, int per_leaf, int rails)
{
    struct labels *locations = locations_for(size);
    for (int rank = 0; rank < size; rank++)
        locations[rank] =
            (struct labels){rank / per_host, rank / per_host / per_leaf, -1, -1, 0, 0};
    return finish(locations, size, rails);
}

struct hierarchy *layout_random(int size, uint64_t *seed)
{
    struct labels *locations = locations_for(size);
    int least = 1 + (int)unit_random(seed, 4), leaves = 1 + (int)unit_random(seed, 4);
    for (int rank = 0, host = 0; rank < size; host++) {
        int end = rank + least + (int)unit_random(seed, 5), leaf = (int)unit_random(seed, leaves);
        for (; rank < MIN(size, end); rank++)
            locations[rank] = (struct labels){host, leaf, leaf % 2, -1, 2, 0};
    }
    for (int rank = size - 1; rank > 0; rank--) {
        int other = (int)unit_random(seed, rank + 1);
        struct labels swapped = locations[rank];
        locations[rank] = locations[other];
        locations[other] = swapped;
    }
    return finish(locations, size, 1 + (int)unit_random(seed, 4));
}
