/* Multilevel bisection: vertices merge along heavy edges until few are left, those are cut, and the
 * cut is improved at each level on the way back. */
#include "launcher/placement/map/bisect.h"

#include "launcher/placement/random.h"
#include "topo/base/ints.h"

#define COARSEST 24
#define SEEDS 3

/* Grows side 0 from each of a few vertices. */
static int cut_directly(struct bisector *bisector, const struct cut_problem *problem, int *sides,
                        struct cut_score *best)
{
    int count = problem->graph->count, *trial = ints_create(count, 0);
    if (!trial)
        return -1;
    for (int seed = 0; seed < SEEDS; seed++) {
        for (int vertex = 0; vertex < count; vertex++)
            trial[vertex] = 1;
        trial[random_below(&bisector->random, count)] = 0;
        struct cut_score score = cut_improve(bisector->cutter, problem, trial);
        if (!seed || cut_is_better(score, *best)) {
            *best = score;
            memcpy(sides, trial, count * sizeof *sides);
        }
    }
    free(trial);
    return 0;
}

/* The free neighbour with the heaviest edge for its size, or -1. */
static int choose_mate(const struct cut_problem *problem, const int *group_of, int vertex, int room)
{
    int mate = -1;
    float best = 0;
    FOR_EDGES (edge, problem->graph, vertex) {
        int size = problem->sizes[edge->to];
        if (group_of[edge->to] < 0 && size <= room && edge->weight > best * (float)size) {
            best = edge->weight / (float)size;
            mate = edge->to;
        }
    }
    return mate;
}

/* Returns the number of groups. Programs number their ranks with some regularity, which a visit in
 * order keeps and a random one does not depend on, so tries have either. */
static int match(struct bisector *bisector, const struct cut_problem *problem, bool shuffled,
                 int *order, int *group_of)
{
    int count = problem->graph->count, total = 0, groups = 0;
    for (int i = 0; i < count; i++) {
        int other = shuffled ? (int)random_below(&bisector->random, i + 1) : i;
        order[i] = order[other];
        order[other] = i;
        total += problem->sizes[i];
    }
    int largest = MAX(2, MIN(2 * total / COARSEST, MIN(problem->wanted, total - problem->wanted)));
    for (int i = 0; i < count; i++) {
        int vertex = order[i];
        if (group_of[vertex] >= 0)
            continue;
        int mate = choose_mate(problem, group_of, vertex, largest - problem->sizes[vertex]);
        group_of[vertex] = group_of[mate < 0 ? vertex : mate] = groups++;
    }
    return groups;
}

static int cut_level(struct bisector *bisector, const struct cut_problem *problem, bool shuffled,
                     int *sides, struct cut_score *score);

static int cut_groups(struct bisector *bisector, const struct cut_problem *fine, bool shuffled,
                      const int *group_of, int groups, int *sides)
{
    struct matrix graph = {0};
    struct cut_score score;
    int *sizes = ints_create(2 * groups, 0), result = -1;
    double *bias = calloc(groups + 1, sizeof *bias);
    if (sizes && bias && matrix_contract(&graph, fine->graph, group_of, groups) == 0) {
        struct cut_problem coarse = {&graph, sizes, bias, fine->wanted, 0};
        for (int vertex = 0; vertex < fine->graph->count; vertex++) {
            sizes[group_of[vertex]] += fine->sizes[vertex];
            bias[group_of[vertex]] += fine->bias[vertex];
            coarse.slack = MAX(coarse.slack, sizes[group_of[vertex]] - 1);
        }
        result = cut_level(bisector, &coarse, shuffled, sizes + groups, &score);
    }
    for (int vertex = 0; result == 0 && vertex < fine->graph->count; vertex++)
        sides[vertex] = sizes[groups + group_of[vertex]];
    matrix_clear(&graph);
    free(sizes);
    free(bias);
    return result;
}

static int cut_level(struct bisector *bisector, const struct cut_problem *problem, bool shuffled,
                     int *sides, struct cut_score *score)
{
    int count = problem->graph->count;
    if (count <= COARSEST)
        return cut_directly(bisector, problem, sides, score);
    int *group_of = ints_create(count, -1), result;
    if (!group_of)
        return -1;
    int groups = match(bisector, problem, shuffled, sides, group_of);
    if (groups > count - count / 8)
        result = cut_directly(bisector, problem, sides, score);
    else if ((result = cut_groups(bisector, problem, shuffled, group_of, groups, sides)) == 0)
        *score = cut_improve(bisector->cutter, problem, sides);
    free(group_of);
    return result;
}

int bisect(struct bisector *bisector, const struct matrix *graph, const double *bias, int wanted,
           int *sides)
{
    int *sizes = ints_create(2 * graph->count, 1), result = sizes ? 0 : -1;
    int tries = graph->count <= COARSEST ? 1 : bisector->tries;
    struct cut_problem problem = {graph, sizes, bias, wanted, 0};
    struct cut_score best = {0}, score;
    for (int attempt = 0; result == 0 && attempt < tries; attempt++) {
        int *trial = sizes + graph->count;
        result = cut_level(bisector, &problem, attempt > 0, trial, &score);
        if (result == 0 && (!attempt || cut_is_better(score, best))) {
            best = score;
            memcpy(sides, trial, graph->count * sizeof *sides);
        }
    }
    free(sizes);
    return result;
}
