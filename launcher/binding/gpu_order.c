#include "launcher/binding/gpu_order.h"

#include <limits.h>

#include "topo/base/array.h"

/* Enough to search every order of 8 GPUs. */
#define SEARCH_STEPS 120000

/* Each outweighs any number of those below it. */
#define SPLIT_DOMAIN (INT64_C(1) << 44)
#define FIRST_AIM (INT64_C(1) << 30)
#define SECOND_AIM (INT64_C(1) << 16)

struct search {
    const struct node *node;
    const int *rails, *wanted;
    int64_t wrong_rail, missing_link;
    int widest_link;
    int steps;
    int path[NODE_MAX_GPUS];
    int *best;
    int64_t best_penalty;
};

static int64_t link_penalty(const struct search *search, int from, int to)
{
    const struct gpu *gpus = search->node->gpus;
    if (gpus[from].domain != gpus[to].domain)
        return 0;
    return gpus[from].links[to] ? search->widest_link - gpus[from].links[to] : search->missing_link;
}

static int64_t step_penalty(const struct search *search, uint64_t used, int position, int gpu)
{
    const struct node *node = search->node;
    int wanted = search->wanted[position];
    int64_t penalty = wanted >= 0 && search->rails[gpu] != wanted ? search->wrong_rail : 0;
    if (!position)
        return penalty;
    int previous = search->path[position - 1], domain = node->gpus[previous].domain;
    for (int i = 0; node->gpus[gpu].domain != domain && i < node->gpu_count; i++)
        if (!(used >> i & 1) && node->gpus[i].domain == domain)
            return penalty + SPLIT_DOMAIN;
    if (position == node->gpu_count - 1)
        penalty += link_penalty(search, gpu, search->path[0]);
    return penalty + link_penalty(search, previous, gpu);
}

/* Branch and bound, cheapest step first, so that the first whole order is already a fair one. */
static void extend(struct search *search, uint64_t used, int position, int64_t penalty)
{
    int count = search->node->gpu_count;
    if (position == count) {
        memcpy(search->best, search->path, count * sizeof *search->best);
        search->best_penalty = penalty;
        return;
    }
    int64_t totals[NODE_MAX_GPUS] = {0};
    for (int gpu = 0; gpu < count; gpu++)
        totals[gpu] =
            used >> gpu & 1 ? INT64_MAX : penalty + step_penalty(search, used, position, gpu);
    while (search->steps < SEARCH_STEPS) {
        int next = 0;
        for (int gpu = 1; gpu < count; gpu++)
            next = totals[gpu] < totals[next] ? gpu : next;
        if (totals[next] >= search->best_penalty)
            return;
        search->steps++;
        search->path[position] = next;
        extend(search, used | UINT64_C(1) << next, position + 1, totals[next]);
        totals[next] = INT64_MAX;
    }
}

/* Whether the links favour no order, as with an NVSwitch or no NVLink at all. */
static bool links_uniform(const struct node *node, int *widest)
{
    int narrowest = INT_MAX;
    *widest = 0;
    for (int a = 0; a < node->gpu_count; a++)
        for (int b = 0; b < a; b++) {
            *widest = MAX(*widest, node->gpus[a].links[b]);
            narrowest = MIN(narrowest, node->gpus[a].links[b]);
        }
    return narrowest >= *widest;
}

/* GPUs that are already on the right rail stay. Others move to theirs, or else to a place left
 * over.
 */
static void order_by_rail(int count, const int *rails, const int *wanted, int *order)
{
    uint64_t used = 0;
    for (int position = 0; position < count; position++)
        if (rails[order[position]] == wanted[position])
            used |= UINT64_C(1) << order[position];
        else
            order[position] = -1;
    for (int exact = 1; exact >= 0; exact--)
        for (int position = 0; position < count; position++)
            for (int gpu = 0; gpu < count && order[position] < 0; gpu++)
                if (!(used >> gpu & 1) && (!exact || rails[gpu] == wanted[position])) {
                    order[position] = gpu;
                    used |= UINT64_C(1) << gpu;
                }
}

static int compare_rails(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

/* Rails that are known for only some GPUs say nothing about the order. */
static void sort_rails(int count, const int *rails, int *ascending)
{
    memcpy(ascending, rails, count * sizeof *rails);
    qsort(ascending, count, sizeof *ascending, compare_rails);
    if (count && ascending[0] < 0)
        memcpy(ascending, rails, count * sizeof *rails);
}

void gpu_order(const struct node *node, const int *rails, const int *wanted, int *order)
{
    int ascending[NODE_MAX_GPUS];
    sort_rails(node->gpu_count, rails, ascending);
    struct search search = {.node = node,
                            .rails = rails,
                            .wanted = wanted ? wanted : ascending,
                            .wrong_rail = wanted ? FIRST_AIM : SECOND_AIM,
                            .missing_link = wanted ? SECOND_AIM : FIRST_AIM,
                            .best = order,
                            .best_penalty = INT64_MAX};
    if (links_uniform(node, &search.widest_link))
        order_by_rail(node->gpu_count, rails, search.wanted, order);
    else
        extend(&search, 0, 0, 0);
}
