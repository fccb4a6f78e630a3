#include "launcher/placement/map/cut.h"

#include <math.h>

#include "topo/base/ints.h"

#define MOST_PASSES 8
#define LEAST_PATIENCE 12
#define MOST_PATIENCE 200
#define MOVED (-1)

struct candidate {
    double gain;
    int age; /* among equal gains, the one touched last goes first, which keeps moves together */
    int vertex;
};

struct heap {
    struct candidate *items;
    int count;
};

struct cutter {
    struct heap heaps[2]; /* by side */
    int *places;          /* of each vertex in its heap, or MOVED */
    int *moves;
    int clock;
    const struct cut_problem *problem;
    int *sides;
    int surplus; /* of side 0 */
    double cost;
};

struct cutter *cutter_create(int count)
{
    struct cutter *cutter = calloc(1, sizeof *cutter);
    if (!cutter)
        return NULL;
    for (int side = 0; side < 2; side++)
        cutter->heaps[side].items = calloc(count + 1, sizeof(struct candidate));
    cutter->places = ints_create(count, 0);
    cutter->moves = ints_create(count, 0);
    if (cutter->heaps[0].items && cutter->heaps[1].items && cutter->places && cutter->moves)
        return cutter;
    cutter_destroy(cutter);
    return NULL;
}

void cutter_destroy(struct cutter *cutter)
{
    if (!cutter)
        return;
    free(cutter->heaps[0].items);
    free(cutter->heaps[1].items);
    free(cutter->places);
    free(cutter->moves);
    free(cutter);
}

static bool precedes(const struct candidate *a, const struct candidate *b)
{
    return a->gain != b->gain ? a->gain > b->gain : a->age > b->age;
}

static void put(struct cutter *cutter, struct heap *heap, int place, struct candidate item)
{
    heap->items[place] = item;
    cutter->places[item.vertex] = place;
}

/* Fills the hole at `place` with `item`, moving it up or down as far as it must go. */
static void settle(struct cutter *cutter, struct heap *heap, int place, struct candidate item)
{
    for (; place > 0 && precedes(&item, &heap->items[(place - 1) / 2]); place = (place - 1) / 2)
        put(cutter, heap, place, heap->items[(place - 1) / 2]);
    for (int child; (child = 2 * place + 1) < heap->count; place = child) {
        child += child + 1 < heap->count && precedes(&heap->items[child + 1], &heap->items[child]);
        if (!precedes(&heap->items[child], &item))
            break;
        put(cutter, heap, place, heap->items[child]);
    }
    put(cutter, heap, place, item);
}

static void begin_pass(struct cutter *cutter)
{
    const struct cut_problem *problem = cutter->problem;
    cutter->heaps[0].count = cutter->heaps[1].count = cutter->clock = 0;
    cutter->surplus = -problem->wanted;
    cutter->cost = 0;
    for (int vertex = 0; vertex < problem->graph->count; vertex++) {
        int side = cutter->sides[vertex];
        double toward[2] = {0, 0}, bias = problem->bias[vertex];
        FOR_EDGES (edge, problem->graph, vertex)
            toward[cutter->sides[edge->to]] += edge->weight;
        cutter->cost += side ? toward[0] + bias : 0;
        cutter->surplus += side ? 0 : problem->sizes[vertex];
        double gain = toward[!side] - toward[side] + (side ? bias : -bias);
        struct heap *heap = &cutter->heaps[side];
        settle(cutter, heap, heap->count++, (struct candidate){gain, 0, vertex});
    }
}

static struct cut_score score_of(const struct cutter *cutter)
{
    return (struct cut_score){MAX(0, abs(cutter->surplus) - cutter->problem->slack), cutter->cost};
}

/* The side that is too large, or else the one with the better move. */
static int choose_side(const struct cutter *cutter)
{
    const struct heap *heaps = cutter->heaps;
    if (abs(cutter->surplus) > cutter->problem->slack)
        return cutter->surplus < 0;
    return !heaps[0].count || (heaps[1].count && precedes(heaps[1].items, heaps[0].items));
}

static int move_best(struct cutter *cutter, int side)
{
    struct heap *heap = &cutter->heaps[side];
    struct candidate best = heap->items[0];
    heap->count--;
    settle(cutter, heap, 0, heap->items[heap->count]);
    cutter->places[best.vertex] = MOVED;
    cutter->sides[best.vertex] = !side;
    cutter->cost -= best.gain;
    cutter->surplus += (side ? 1 : -1) * cutter->problem->sizes[best.vertex];
    cutter->clock++;
    FOR_EDGES (edge, cutter->problem->graph, best.vertex) {
        int place = cutter->places[edge->to], its_side = cutter->sides[edge->to];
        if (place == MOVED)
            continue;
        struct candidate item = cutter->heaps[its_side].items[place];
        item.gain += (its_side == side ? 2.0 : -2.0) * edge->weight;
        item.age = cutter->clock;
        settle(cutter, &cutter->heaps[its_side], place, item);
    }
    return best.vertex;
}

/* Moves vertices, each once and also at a loss, and keeps the moves up to the best state. Returns
 * whether there are any. */
static bool run_pass(struct cutter *cutter, struct cut_score *best)
{
    int count = 0, kept = 0;
    int patience = MIN(LEAST_PATIENCE + cutter->problem->graph->count / 4, MOST_PATIENCE);
    begin_pass(cutter);
    *best = score_of(cutter);
    for (int side; count - kept < patience && cutter->heaps[side = choose_side(cutter)].count;) {
        cutter->moves[count++] = move_best(cutter, side);
        if (cut_is_better(score_of(cutter), *best)) {
            *best = score_of(cutter);
            kept = count;
        }
    }
    while (count > kept)
        cutter->sides[cutter->moves[--count]] ^= 1;
    return kept > 0;
}

struct cut_score cut_improve(struct cutter *cutter, const struct cut_problem *problem, int *sides)
{
    struct cut_score score;
    cutter->problem = problem;
    cutter->sides = sides;
    for (int pass = 1; run_pass(cutter, &score) && pass < MOST_PASSES;)
        pass++;
    return score;
}
