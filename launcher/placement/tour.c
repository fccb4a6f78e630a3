/* In a tree, the tree order is the shortest ring. In a torus with holes, or in a dragonfly, some of
 * its steps take a detour, and 2-opt mends those: it reverses a stretch to reconnect two steps. */
#include "launcher/placement/tour.h"

#include "launcher/placement/locate.h"
#include "topo/base/ints.h"

#define MOST_TRIALS 2000000

struct tour {
    const struct plan *plan;
    int *hosts;   /* and the first again */
    int *lengths; /* of the step from each */
    int trials;
};

static int distance(const struct tour *tour, int a, int b)
{
    const struct plan *plan = tour->plan;
    return locate_distance(plan, &plan->hosts[tour->hosts[a]], &plan->hosts[tour->hosts[b]]);
}

static void reverse(int *items, int first, int last)
{
    for (; first < last; first++, last--) {
        int item = items[first];
        items[first] = items[last];
        items[last] = item;
    }
}

/* Cutting between two hosts at one place gains nothing that a cut beside them would not. */
static bool parts_places(const struct tour *tour, int step)
{
    const struct plan_host *hosts = tour->plan->hosts;
    const struct plan_host *a = &hosts[tour->hosts[step]], *b = &hosts[tour->hosts[step + 1]];
    return a->dims || a->block != b->block || a->region[0] != b->region[0];
}

static bool mend_step(struct tour *tour, int step)
{
    int best = step, most = 0;
    for (int other = 0; other < tour->plan->host_count; other++) {
        if (abs(other - step) < 2 || !parts_places(tour, other))
            continue;
        int gain = tour->lengths[step] + tour->lengths[other] - distance(tour, step, other) -
                   distance(tour, step + 1, other + 1);
        tour->trials++;
        if (gain > most) {
            most = gain;
            best = other;
        }
    }
    int first = MIN(step, best), last = MAX(step, best);
    reverse(tour->hosts, first + 1, last);
    reverse(tour->lengths, first + 1, last - 1);
    tour->lengths[first] = distance(tour, first, first + 1);
    tour->lengths[last] = distance(tour, last, last + 1);
    return most > 0;
}

static void shorten(struct tour *tour)
{
    const struct plan *plan = tour->plan;
    for (int step = 0; step < plan->host_count; step++)
        tour->lengths[step] = distance(tour, step, step + 1);
    for (bool mended = true; mended;) {
        mended = false;
        for (int step = 0; step < plan->host_count && tour->trials < MOST_TRIALS; step++)
            if (locate_detour(plan, &plan->hosts[tour->hosts[step]],
                              &plan->hosts[tour->hosts[step + 1]]))
                mended |= mend_step(tour, step);
    }
}

int tour_find(struct plan *plan, const int *hosts)
{
    int count = plan->host_count, *numbers = ints_create(2 * count + 1, 0);
    if (!numbers)
        return -1;
    memcpy(numbers, hosts, count * sizeof *numbers);
    if (plan->has_detours)
        shorten(&(struct tour){.plan = plan, .hosts = numbers, .lengths = numbers + count + 1});
    for (int position = 0; position < count; position++)
        plan->hosts[numbers[position]].position = position;
    free(numbers);
    return 0;
}
