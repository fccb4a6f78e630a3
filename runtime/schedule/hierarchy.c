#include "runtime/schedule/hierarchy.h"

#include "topo/base/array.h"

enum {
    TIER_COUNT = 3, /* pod, block and leaf group */
    KEY_COUNT = TIER_COUNT + 1,
};

/* A rank, with the lowest rank of each place that it is in, outermost first; its host is last. */
struct entry {
    int keys[KEY_COUNT];
    int rank;
};

struct labelled {
    int label;
    int rank;
};

static int compare_ints(int a, int b)
{
    return (a > b) - (a < b);
}

static int compare_labelled(const void *left, const void *right)
{
    const struct labelled *a = left, *b = right;
    return a->label != b->label ? compare_ints(a->label, b->label) : compare_ints(a->rank, b->rank);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    for (int key = 0; key < KEY_COUNT; key++)
        if (a->keys[key] != b->keys[key])
            return compare_ints(a->keys[key], b->keys[key]);
    return compare_ints(a->rank, b->rank);
}

/* Sets one key of each entry to the lowest rank with the same label. Returns how many differ. */
static int assign_key(struct entry *entries, int key, struct labelled *labels, int size)
{
    int distinct = 0, lowest = 0;
    qsort(labels, size, sizeof *labels, compare_labelled);
    for (int i = 0; i < size; i++) {
        if (i == 0 || labels[i].label != labels[i - 1].label) {
            lowest = labels[i].rank;
            distinct++;
        }
        entries[labels[i].rank].keys[key] = lowest;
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
            for (int rank = 0; rank < size; rank++) {
                int *keys = entries[rank].keys, outer = keys[key];
                keys[key] = keys[key + 1];
                keys[key + 1] = outer;
            }
        }
}

static void sort_ranks(struct entry *entries, struct labelled *labels,
                       const struct location *locations, int size)
{
    int distinct[TIER_COUNT];
    for (int rank = 0; rank < size; rank++) {
        entries[rank].rank = rank;
        labels[rank] = (struct labelled){locations[rank].host, rank};
    }
    assign_key(entries, TIER_COUNT, labels, size);
    for (int key = 0; key < TIER_COUNT; key++) {
        for (int rank = 0; rank < size; rank++) {
            /* A host's lowest rank speaks for it, so that no host is split. */
            const struct location *at = &locations[entries[rank].keys[TIER_COUNT]];
            labels[rank] = (struct labelled){(int[]){at->pod, at->block, at->leaf}[key], rank};
        }
        distinct[key] = assign_key(entries, key, labels, size);
    }
    nest_keys(entries, size, distinct);
    qsort(entries, size, sizeof *entries, compare_entries);
}

static void list_hosts(struct hierarchy *hierarchy, const struct entry *entries,
                       const struct location *locations)
{
    for (int i = 0; i < hierarchy->size; i++) {
        int rank = entries[i].rank;
        if (i == 0 || locations[rank].host != locations[entries[i - 1].rank].host)
            hierarchy->hosts[hierarchy->host_count++] =
                (struct hierarchy_host){.location = locations[rank], .first = i};
        else if (rank != entries[i - 1].rank + 1)
            hierarchy->scattered = true;
        hierarchy->ranks[i] = rank;
        hierarchy->host_of[rank] = hierarchy->host_count - 1;
        hierarchy->local_of[rank] = hierarchy->hosts[hierarchy->host_count - 1].count++;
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

static struct hierarchy *hierarchy_allocate(int size)
{
    struct hierarchy *hierarchy = calloc(1, sizeof *hierarchy);
    if (!hierarchy)
        return NULL;
    hierarchy->size = size;
    hierarchy->hosts = calloc(size, sizeof *hierarchy->hosts);
    hierarchy->ranks = calloc(size, sizeof(int));
    hierarchy->host_of = calloc(size, sizeof(int));
    hierarchy->local_of = calloc(size, sizeof(int));
    hierarchy->leaf_first = calloc((size_t)size + 1, sizeof(int));
    if (hierarchy->hosts && hierarchy->ranks && hierarchy->host_of && hierarchy->local_of &&
        hierarchy->leaf_first)
        return hierarchy;
    hierarchy_destroy(hierarchy);
    return NULL;
}

struct hierarchy *hierarchy_create(const struct location *locations, int size, int rail_count)
{
    struct entry *entries = calloc(size, sizeof *entries);
    struct labelled *labels = calloc(size, sizeof *labels);
    struct hierarchy *hierarchy = entries && labels ? hierarchy_allocate(size) : NULL;
    if (hierarchy) {
        hierarchy->rail_count = MAX(rail_count, 1);
        sort_ranks(entries, labels, locations, size);
        list_hosts(hierarchy, entries, locations);
        list_leaves(hierarchy);
        find_extremes(hierarchy);
    }
    free(entries);
    free(labels);
    return hierarchy;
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
