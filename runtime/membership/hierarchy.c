#include "runtime/membership/hierarchy.h"

#include "topo/base/array.h"

enum {
    TIER_COUNT = 3 /* pod, block and leaf group */
};

/* A host. Hosts are numbered here by their lowest ranks, and take turns by their positions. */
struct entry {
    int keys[TIER_COUNT]; /* the first turn of each place that it is in, outermost first */
    int number, turn;
    const struct labels *location;
    int count;
};

struct labelled {
    int label;
    int number;
};

static int compare_ints(int a, int b)
{
    return (a > b) - (a < b);
}

static int compare_labelled(const void *left, const void *right)
{
    const struct labelled *a = left, *b = right;
    return a->label != b->label ? compare_ints(a->label, b->label)
                                : compare_ints(a->number, b->number);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    for (int key = 0; key < TIER_COUNT; key++)
        if (a->keys[key] != b->keys[key])
            return compare_ints(a->keys[key], b->keys[key]);
    return compare_ints(a->turn, b->turn);
}

/* Sets one key of each entry to the first turn with the same label. Returns how many differ. */
static int assign_key(struct entry *entries, int key, struct labelled *labels, int size)
{
    int distinct = 0, lowest = 0;
    qsort(labels, size, sizeof *labels, compare_labelled);
    for (int i = 0; i < size; i++) {
        if (i == 0 || labels[i].label != labels[i - 1].label) {
            lowest = labels[i].number;
            distinct++;
        }
        entries[labels[i].number].keys[key] = lowest;
    }
    return distinct;
}

/* A block may hold several leaf groups or be part of one, so the coarsest tier goes outermost. */
static void nest_keys(struct entry *entries, int size, int distinct[TIER_COUNT])
{
    for (int pass = 1; pass < TIER_COUNT; pass++)
        for (int key = 0; key + pass < TIER_COUNT; key++) {
            if (distinct[key] <= distinct[key + 1])
                continue;
            int count = distinct[key];
            distinct[key] = distinct[key + 1];
            distinct[key + 1] = count;
            for (int host = 0; host < size; host++) {
                int *keys = entries[host].keys, outer = keys[key];
                keys[key] = keys[key + 1];
                keys[key + 1] = outer;
            }
        }
}

static int compare_positions(const void *left, const void *right, void *start)
{
    const struct entry *a = left, *b = right;
    unsigned first = a->location->position - *(unsigned *)start;
    unsigned second = b->location->position - *(unsigned *)start;
    return first != second ? (first > second) - (first < second)
                           : compare_ints(a->number, b->number);
}

static void sort_hosts(struct entry *entries, struct labelled *labels, int count)
{
    int distinct[TIER_COUNT];
    /* Positions before that of rank 0 wrap around to the end. */
    unsigned start = entries[0].location->position;
    qsort_r(entries, count, sizeof *entries, compare_positions, &start);
    for (int turn = 0; turn < count; turn++)
        entries[turn].turn = turn;
    for (int key = 0; key < TIER_COUNT; key++) {
        for (int host = 0; host < count; host++) {
            const struct labels *at = entries[host].location;
            labels[host] = (struct labelled){(int[]){at->pod, at->block, at->leaf}[key], host};
        }
        distinct[key] = assign_key(entries, key, labels, count);
    }
    nest_keys(entries, count, distinct);
    qsort(entries, count, sizeof *entries, compare_entries);
}

static const struct labels *location_of(const struct labels *locations, const int *indexes,
                                        int rank)
{
    return &locations[indexes ? indexes[rank] : rank];
}

/* Leaves each rank's number of a host in host_of. */
static int count_hosts(struct hierarchy *hierarchy, const struct labels *locations,
                       const int *indexes)
{
    int highest = 0;
    for (int rank = 0; rank < hierarchy->size; rank++)
        highest = MAX(highest, location_of(locations, indexes, rank)->host);
    int *numbers = calloc(highest + 1U, sizeof *numbers); /* by label, plus 1 */
    for (int rank = 0; numbers && rank < hierarchy->size; rank++) {
        int *number = &numbers[location_of(locations, indexes, rank)->host];
        *number = *number ? *number : ++hierarchy->host_count;
        hierarchy->host_of[rank] = *number - 1;
    }
    free(numbers);
    return hierarchy->host_count > 0 ? 0 : -1;
}

/* `order` is room for an entry per host. */
static void list_hosts(struct hierarchy *hierarchy, const struct entry *entries,
                       struct labelled *order)
{
    for (int i = 0, first = 0; i < hierarchy->host_count; first += entries[i++].count) {
        hierarchy->hosts[i] =
            (struct hierarchy_host){.location = *entries[i].location, .first = first};
        order[entries[i].number].number = i;
    }
    for (int rank = 0; rank < hierarchy->size; rank++) {
        hierarchy->host_of[rank] = order[hierarchy->host_of[rank]].number;
        struct hierarchy_host *host = &hierarchy->hosts[hierarchy->host_of[rank]];
        int *slot = &hierarchy->ranks[host->first + host->count];
        hierarchy->scattered |= host->count > 0 && slot[-1] != rank - 1;
        hierarchy->local_of[rank] = host->count++;
        *slot = rank;
    }
}

static void list_leaves(struct hierarchy *hierarchy)
{
    for (int i = 0; i < hierarchy->host_count; i++) {
        struct hierarchy_host *host = &hierarchy->hosts[i];
        if (i == 0 || host->location.leaf != host[-1].location.leaf)
            hierarchy->leaf_first[hierarchy->leaf_count++] = i;
        host->leaf = hierarchy->leaf_count - 1;
    }
    hierarchy->leaf_first[hierarchy->leaf_count] = hierarchy->host_count;
}

static void find_extremes(struct hierarchy *hierarchy)
{
    bool all_known = true;
    hierarchy->least_ranks = hierarchy->least_hosts = hierarchy->size;
    for (int i = 0; i < hierarchy->host_count; i++) {
        const struct hierarchy_host *host = &hierarchy->hosts[i];
        int neighbours = hierarchy->leaf_first[host->leaf + 1] - hierarchy->leaf_first[host->leaf];
        hierarchy->least_ranks = MIN(hierarchy->least_ranks, host->count);
        hierarchy->most_ranks = MAX(hierarchy->most_ranks, host->count);
        hierarchy->least_hosts = MIN(hierarchy->least_hosts, neighbours);
        hierarchy->most_hosts = MAX(hierarchy->most_hosts, neighbours);
        hierarchy->oversubscription =
            MAX(hierarchy->oversubscription, host->location.oversubscription);
        all_known = all_known && host->location.oversubscription > 0;
    }
    if (!all_known)
        hierarchy->oversubscription = 0;
}

static int arrange(struct hierarchy *hierarchy, const struct labels *locations, const int *indexes)
{
    size_t count = hierarchy->host_count;
    struct entry *entries = calloc(count, sizeof *entries);
    struct labelled *labels = calloc(count, sizeof *labels);
    hierarchy->hosts = calloc(count, sizeof *hierarchy->hosts);
    hierarchy->leaf_first = calloc(count + 1, sizeof(int));
    bool ready = entries && labels && hierarchy->hosts && hierarchy->leaf_first;
    if (ready) {
        for (int rank = hierarchy->size; rank-- > 0;) {
            struct entry *entry = &entries[hierarchy->host_of[rank]];
            entry->number = hierarchy->host_of[rank];
            entry->location = location_of(locations, indexes, rank);
            entry->count++;
        }
        sort_hosts(entries, labels, hierarchy->host_count);
        list_hosts(hierarchy, entries, labels);
        list_leaves(hierarchy);
        find_extremes(hierarchy);
    }
    free(entries);
    free(labels);
    return ready ? 0 : -1;
}

struct hierarchy *hierarchy_create(const struct labels *locations, const int *indexes, int size,
                                   int rail_count)
{
    struct hierarchy *hierarchy = calloc(1, sizeof *hierarchy);
    if (!hierarchy)
        return NULL;
    hierarchy->size = size;
    hierarchy->rail_count = MAX(rail_count, 1);
    hierarchy->ranks = calloc(size, sizeof(int));
    hierarchy->host_of = calloc(size, sizeof(int));
    hierarchy->local_of = calloc(size, sizeof(int));
    if (hierarchy->ranks && hierarchy->host_of && hierarchy->local_of &&
        count_hosts(hierarchy, locations, indexes) == 0 &&
        arrange(hierarchy, locations, indexes) == 0)
        return hierarchy;
    hierarchy_destroy(hierarchy);
    return NULL;
}

void hierarchy_add_reducers(struct hierarchy *hierarchy, struct reducer *reducers, int count)
{
    hierarchy->reducers = reducers;
    hierarchy->reducer_count = count;
    for (struct reducer *reducer = reducers; reducer < reducers + count; reducer++) {
        reducer->leaf = hierarchy->leaf_count;
        while (reducer->leaf-- > 0 &&
               hierarchy->hosts[hierarchy->leaf_first[reducer->leaf]].location.leaf !=
                   reducer->location.leaf)
            continue;
    }
}

void hierarchy_destroy(struct hierarchy *hierarchy)
{
    if (!hierarchy)
        return;
    free(hierarchy->hosts);
    free(hierarchy->ranks);
    free(hierarchy->host_of);
    free(hierarchy->local_of);
    free(hierarchy->leaf_first);
    free(hierarchy);
}
