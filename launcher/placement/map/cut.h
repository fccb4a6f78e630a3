/* Two sides of a graph, and the Fiduccia-Mattheyses passes that improve them. */
#ifndef LAUNCHER_PLACEMENT_MAP_CUT_H
#define LAUNCHER_PLACEMENT_MAP_CUT_H

#include "launcher/matrix.h"

struct cut_problem {
    const struct matrix *graph;
    const int *sizes;   /* of each vertex */
    const double *bias; /* what a vertex costs more on side 1 than on side 0 */
    int wanted;         /* the size of side 0 */
    int slack;          /* by how much that may be missed */
};

struct cut_score {
    int excess;  /* by how much the size is missed, beyond the slack */
    double cost; /* the weight of the edges that are cut, and the bias of side 1 */
};

static inline int cut_is_better(struct cut_score a, struct cut_score b)
{
    return a.excess != b.excess ? a.excess < b.excess : a.cost < b.cost;
}

/* Room for graphs of up to `count` vertices. NULL without memory. */
struct cutter *cutter_create(int count);
void cutter_destroy(struct cutter *cutter);

/* `sides` may start at any size. With vertices of size 1, it ends at the wanted one. */
struct cut_score cut_improve(struct cutter *cutter, const struct cut_problem *problem, int *sides);

#endif
