/* Simulated annealing whose moves shift whole runs and units. Swapping two hosts nearly always
 * breaks a good ring, so single swaps alone would need seconds to get as far. */
#include "launcher/placement/anneal.h"

#include "launcher/placement/random.h"
#include "topo/base/array.h"

#define STAGES 24
#define LONGEST_SPAN 64

/* Work is counted in edges visited, each a few nanoseconds. A small job needs little, most get
 * about 40 ms, and only a job that takes seconds to launch gets more. */
#define MOST_WORK_PER_VERTEX INT64_C(48000)
#define USUAL_WORK INT64_C(12000000)
#define LEAST_WORK_PER_VERTEX INT64_C(1500)
#define WORK_PER_MOVE 24

/* Temperatures, in edges of the lightest axis. Packing has settled the heavier ones. */
#define HOTTEST 2.5
#define COLDEST 0.3

struct change {
    int vertex, site;
};

struct annealer {
    const struct graph *graph;
    const struct sites *sites;
    int *site_of;
    struct change *changes; /* the move on trial; once it is made, what undoes it */
    int change_count;
    uint64_t random;
    int64_t work;
    double cost; /* relative to the best state so far */
};

static uint32_t draw(struct annealer *annealer, uint32_t bound)
{
    return random_below(&annealer->random, bound);
}

static void propose(struct annealer *annealer, int vertex, int source)
{
    int site = annealer->site_of[source];
    annealer->changes[annealer->change_count] = (struct change){vertex, site};
    annealer->change_count += site != annealer->site_of[vertex];
    annealer->work++;
}

/* A run of items: vertices, or units of some size. */
struct span {
    int first, length;
};

static void propose_item(struct annealer *annealer, int width, int item, int source)
{
    for (int i = 0; i < width; i++)
        propose(annealer, item * width + i, source * width + i);
}

static void propose_swap(struct annealer *annealer, int width, struct span span, int other)
{
    int end = annealer->graph->count / width;
    if (abs(span.first - other) < span.length || other < 0 || other + span.length > end)
        return;
    bool reversed = draw(annealer, 2);
    for (int i = 0; i < span.length; i++) {
        int mate = other + (reversed ? span.length - 1 - i : i);
        propose_item(annealer, width, span.first + i, mate);
        propose_item(annealer, width, mate, span.first + i);
    }
}

/* Reverses or rotates a span, and the same span of the next `repeats` - 1 units of `row` items. */
static void propose_turn(struct annealer *annealer, int width, struct span span, int row,
                         int repeats)
{
    int shift = draw(annealer, 2) ? (int)draw(annealer, span.length) : 0;
    for (; repeats-- > 0; span.first += row)
        for (int i = 0, source = shift; i < span.length; i++) {
            propose_item(annealer, width, span.first + i,
                         span.first + (shift ? source : span.length - 1 - i));
            source = source + 1 == span.length ? 0 : source + 1;
        }
}

static bool continues(const struct annealer *annealer, int width, int item)
{
    return annealer->site_of[item * width] == annealer->site_of[item * width - 1];
}

/* Moves an item back to where its run of one site begins, within [least, item]. */
static int run_start(struct annealer *annealer, int width, int item, int least)
{
    for (; item > least && continues(annealer, width, item); item--)
        annealer->work++;
    return item;
}

static int run_end(struct annealer *annealer, int width, int item, int most)
{
    for (item++; item < most && continues(annealer, width, item); item++)
        annealer->work++;
    return item;
}

/* A span inside one unit of `row` items, whose ends tend to be those of runs. */
static struct span draw_span(struct annealer *annealer, int width, int row)
{
    int item = (int)draw(annealer, annealer->graph->count / width);
    int least = MAX(item - item % row, item - LONGEST_SPAN);
    int most = MIN(item - item % row + row, item + LONGEST_SPAN);
    int last = draw(annealer, 2) ? item : item + (int)draw(annealer, most - item);
    int first = draw(annealer, 4) ? run_start(annealer, width, item, least) : item;
    int end = draw(annealer, 4) ? run_end(annealer, width, last, most) : last + 1;
    return (struct span){first, end - first};
}

/* Where `span` might go: at either end of a run, or at its own place in another unit. */
static int draw_partner(struct annealer *annealer, int width, int row, struct span span)
{
    int count = annealer->graph->count / width;
    int item = (int)draw(annealer, count);
    if (draw(annealer, 2))
        item =
            (span.first + count + (int)draw(annealer, 4 * row) % count - 2 * row % count) % count;
    int least = MAX(item - item % row, item - LONGEST_SPAN);
    int most = MIN(item - item % row + row, item + LONGEST_SPAN);
    switch (draw(annealer, 3)) {
    case 0:
        return run_start(annealer, width, item, least);
    case 1:
        return run_end(annealer, width, item, most) - span.length;
    default:
        return item - item % row + span.first % row;
    }
}

static void propose_move(struct annealer *annealer)
{
    const struct graph *graph = annealer->graph;
    /* Larger units cost more to try, so they are tried less often. */
    int level = (int)draw(annealer, graph->unit_count);
    if (level && draw(annealer, graph->units[level - 1]) > 1)
        level = 0;
    int width = level ? graph->units[level - 1] : 1, row = graph->units[level] / width;
    struct span span = draw_span(annealer, width, row);
    int rows_left = graph->count / graph->units[level] - span.first / row;
    annealer->change_count = 0;
    annealer->work += WORK_PER_MOVE;
    if (draw(annealer, 3))
        propose_swap(annealer, width, span, draw_partner(annealer, width, row, span));
    else if (draw(annealer, 8))
        propose_turn(annealer, width, span, row, 1);
    else
        propose_turn(annealer, width, span, row, 1 + (int)draw(annealer, MIN(rows_left, 16)));
}

static bool move_allowed(const struct annealer *annealer)
{
    const int *widths = annealer->sites->widths;
    for (int i = 0; i < annealer->change_count; i++) {
        struct change change = annealer->changes[i];
        if (!change.vertex || widths[change.site] != widths[annealer->site_of[change.vertex]])
            return false;
    }
    return annealer->change_count > 0;
}

/* Returns how much the cost rose. */
static double make_move(struct annealer *annealer)
{
    const struct graph *graph = annealer->graph;
    const struct sites *sites = annealer->sites;
    int *site_of = annealer->site_of;
    double rise = 0;
    for (int i = 0; i < annealer->change_count; i++) {
        int vertex = annealer->changes[i].vertex, site = annealer->changes[i].site;
        const uint8_t *was = &sites->distances[(size_t)site_of[vertex] * sites->count];
        const uint8_t *now = &sites->distances[(size_t)site * sites->count];
        for (int e = graph->first_edge[vertex]; e < graph->first_edge[vertex + 1]; e++) {
            int other = site_of[graph->edges[e].to];
            rise += (double)graph->edges[e].weight * (now[other] - was[other]);
        }
        annealer->work += graph->first_edge[vertex + 1] - graph->first_edge[vertex];
        annealer->changes[i].site = site_of[vertex];
        site_of[vertex] = site;
    }
    return rise;
}

static void try_move(struct annealer *annealer, double temperature)
{
    propose_move(annealer);
    if (!move_allowed(annealer))
        return;
    double rise = make_move(annealer);
    if (random_accepts(&annealer->random, rise, temperature)) {
        annealer->cost += rise;
        return;
    }
    for (int i = 0; i < annealer->change_count; i++)
        annealer->site_of[annealer->changes[i].vertex] = annealer->changes[i].site;
}

/* Leaves in `best` the best state seen between stages. */
static void cool(struct annealer *annealer, int *best, int64_t work)
{
    size_t bytes = annealer->graph->count * sizeof *best;
    double lightest = annealer->graph->scales[annealer->graph->scale_count - 1];
    memcpy(annealer->site_of, best, bytes);
    for (int stage = 0; stage < STAGES; stage++) {
        double temperature = lightest * HOTTEST * pow(COLDEST / HOTTEST, stage / (STAGES - 1.0));
        for (annealer->work = 0; annealer->work < work / STAGES;)
            try_move(annealer, temperature);
        if (annealer->cost < 0) {
            memcpy(best, annealer->site_of, bytes);
            annealer->cost = 0;
        }
    }
}

int anneal_sites(const struct graph *graph, const struct sites *sites, int *site_of)
{
    struct annealer annealer = {.graph = graph,
                                .sites = sites,
                                .site_of = calloc(graph->count, sizeof(int)),
                                .changes = calloc(graph->count + 1, sizeof(struct change))};
    int result = annealer.site_of && annealer.changes ? 0 : -1;
    if (result == 0 && graph->scale_count > 0) {
        int64_t work = MIN(graph->count * MOST_WORK_PER_VERTEX,
                           MAX(USUAL_WORK, graph->count * LEAST_WORK_PER_VERTEX));
        cool(&annealer, site_of, work);
    }
    free(annealer.site_of);
    free(annealer.changes);
    return result;
}
