#include "launcher/placement/choose.h"

#include "topo/base/ints.h"

/* Level 0 is the leaf, and this is the one above all tiers. */
#define BLOCK_LEVEL(plan) ((plan)->tier_count)

struct chooser {
    const struct plan *plan;
    int unit;
    bool *chosen; /* by host */
    int *sizes;   /* room for a number for each host */
};

static int label_of(const struct plan *plan, int host, int level)
{
    return level == BLOCK_LEVEL(plan) ? plan->hosts[host].block : plan->hosts[host].region[level];
}

/* In tree order, within each block and among the blocks. */
static int compare_hosts(const void *left, const void *right, void *data)
{
    const struct plan *plan = data;
    int a = *(const int *)left, b = *(const int *)right;
    for (int level = BLOCK_LEVEL(plan); level >= 0; level--)
        if (label_of(plan, a, level) != label_of(plan, b, level))
            return label_of(plan, a, level) - label_of(plan, b, level);
    return a - b;
}

static int run_length(const struct plan *plan, const int *hosts, int count, int level)
{
    int length = 1;
    while (length < count && label_of(plan, hosts[length], level) == label_of(plan, *hosts, level))
        length++;
    return length;
}

static int compare_descending(const void *left, const void *right)
{
    return *(const int *)right - *(const int *)left;
}

static int leaves_needed(const struct chooser *chooser, const int *hosts, int count, int wanted)
{
    int leaves = 0, used = 0;
    for (int at = 0; at < count && chooser->plan->tier_count > 0; at += chooser->sizes[leaves++])
        chooser->sizes[leaves] = run_length(chooser->plan, hosts + at, count - at, 0);
    qsort(chooser->sizes, leaves, sizeof(int), compare_descending);
    while (used < leaves && wanted > 0)
        wanted -= chooser->sizes[used++];
    return used;
}

struct candidate {
    int first, length;
    int size;   /* of which it may give so many */
    int leaves; /* that it needs for all that are wanted, or INT_MAX if it has too few */
};

/* The tightest that holds all, or else the largest. */
static bool is_better(const struct candidate *a, const struct candidate *b)
{
    if (a->leaves != b->leaves)
        return a->leaves < b->leaves;
    return a->leaves < INT_MAX ? a->size < b->size : a->size > b->size;
}

/* Returns how many it took of `hosts`, none of which is chosen yet. */
static int take(const struct chooser *chooser, const int *hosts, int count, int wanted, int level)
{
    int taken = 0, unit = level == BLOCK_LEVEL(chooser->plan) ? chooser->unit : 1;
    while (level < 0 && taken < wanted)
        chooser->chosen[hosts[taken++]] = true;
    while (taken < wanted) {
        struct candidate best = {.leaves = INT_MAX}, next;
        for (next.first = 0; next.first < count; next.first += next.length) {
            const int *first = hosts + next.first;
            bool is_used = false;
            next.length = run_length(chooser->plan, first, count - next.first, level);
            next.size = next.length / unit * unit;
            for (int i = 0; i < next.length; i++)
                is_used |= chooser->chosen[first[i]];
            next.leaves = next.size >= wanted - taken
                              ? leaves_needed(chooser, first, next.length, wanted - taken)
                              : INT_MAX;
            best = !is_used && is_better(&next, &best) ? next : best;
        }
        if (best.size == 0)
            break;
        taken += take(chooser, hosts + best.first, best.length, MIN(best.size, wanted - taken),
                      level - 1);
    }
    return taken;
}

static int count_spares(const struct chooser *chooser, const int *hosts, int length)
{
    int spares = 0;
    for (int i = 0; i < length; i++)
        spares += !chooser->chosen[hosts[i]];
    return spares;
}

/* Only the last leaf that was taken has spares. It hands them to the others, in turn. */
static void spread_spares(const struct chooser *chooser, const int *hosts, int count)
{
    for (;;) {
        struct {
            int first, length, spares;
        } most = {.spares = -1}, least = {.spares = INT_MAX}, leaf;
        for (leaf.first = 0; leaf.first < count; leaf.first += leaf.length) {
            leaf.length = run_length(chooser->plan, hosts + leaf.first, count - leaf.first, 0);
            leaf.spares = count_spares(chooser, hosts + leaf.first, leaf.length);
            if (leaf.spares < leaf.length && leaf.spares > most.spares)
                most = leaf;
            if (leaf.spares + 1 < leaf.length && leaf.spares < least.spares)
                least = leaf;
        }
        if (most.spares - 1 <= least.spares)
            return;
        chooser->chosen[hosts[most.first + most.length - most.spares]] = true;
        chooser->chosen[hosts[least.first + least.length - least.spares - 1]] = false;
    }
}

static int compare_choices(const void *left, const void *right, void *chosen)
{
    int a = *(const int *)left, b = *(const int *)right;
    return ((bool *)chosen)[a] != ((bool *)chosen)[b] ? ((bool *)chosen)[b] - ((bool *)chosen)[a]
                                                      : a - b;
}

int choose_hosts(const struct plan *plan, int *hosts, int count, struct hosts_wanted wanted)
{
    struct chooser chooser = {plan, MAX(wanted.unit, 1), calloc(plan->host_count, sizeof(bool)),
                              ints_create(count, 0)};
    bool ready = chooser.chosen && chooser.sizes;
    qsort_r(hosts, count, sizeof *hosts, compare_hosts, (void *)plan);
    if (ready && take(&chooser, hosts, count, wanted.count, BLOCK_LEVEL(plan)) < wanted.count) {
        memset(chooser.chosen, 0, plan->host_count * sizeof(bool));
        chooser.unit = 1;
        take(&chooser, hosts, count, wanted.count, BLOCK_LEVEL(plan));
    }
    if (ready && wanted.spreads_spares && plan->block_count == 0 && plan->tier_count > 0)
        spread_spares(&chooser, hosts, count);
    if (ready)
        qsort_r(hosts, count, sizeof *hosts, compare_choices, chooser.chosen);
    free(chooser.chosen);
    free(chooser.sizes);
    return ready ? 0 : -1;
}
