#include "launcher/matrix.h"

#include "topo/base/ints.h"

static int allocate(struct matrix *matrix, int count, size_t edges)
{
    *matrix = (struct matrix){count, ints_create(count + 1, 0),
                              reallocarray(NULL, edges + 1, sizeof(struct edge))};
    return matrix->first_edge && matrix->edges ? 0 : -1;
}

/* `latest` has where each group was last listed, so that parallel edges merge. */
static void add_member(struct matrix *groups, int group, const struct matrix *ranks, int rank,
                       const int *group_of, int *latest)
{
    int *end = &groups->first_edge[group + 1];
    FOR_EDGES (edge, ranks, rank) {
        int to = group_of[edge->to];
        if (to == group)
            continue;
        if (latest[to] >= groups->first_edge[group]) {
            groups->edges[latest[to]].weight += edge->weight;
        } else {
            latest[to] = (*end)++;
            groups->edges[latest[to]] = (struct edge){to, edge->weight};
        }
    }
}

int matrix_contract(struct matrix *groups, const struct matrix *ranks, const int *group_of,
                    int count)
{
    int *heads = ints_create(2 * count + ranks->count, -1);
    if (allocate(groups, count, ranks->first_edge[ranks->count]) < 0 || !heads) {
        free(heads);
        return -1;
    }
    int *latest = heads + count, *next = latest + count;
    for (int rank = ranks->count; rank-- > 0;) {
        next[rank] = heads[group_of[rank]];
        heads[group_of[rank]] = rank;
    }
    for (int group = 0; group < count; group++) {
        groups->first_edge[group + 1] = groups->first_edge[group];
        for (int rank = heads[group]; rank >= 0; rank = next[rank])
            add_member(groups, group, ranks, rank, group_of, latest);
    }
    free(heads);
    return 0;
}

int matrix_init(struct matrix *matrix, int count, const struct matrix_flow *flows, size_t length)
{
    struct matrix listed;
    int *same = ints_create(count, 0), result = -1;
    *matrix = (struct matrix){0};
    if (allocate(&listed, count, 2 * length) == 0 && same) {
        int *ends = listed.first_edge;
        for (size_t i = 0; i < length; i++) {
            ends[flows[i].from]++;
            ends[flows[i].to]++;
        }
        for (int rank = 0; rank < count; rank++) {
            ends[rank + 1] += ends[rank];
            same[rank] = rank;
        }
        for (size_t i = length; i-- > 0;) {
            listed.edges[--ends[flows[i].from]] = (struct edge){flows[i].to, flows[i].bytes};
            listed.edges[--ends[flows[i].to]] = (struct edge){flows[i].from, flows[i].bytes};
        }
        result = matrix_contract(matrix, &listed, same, count);
    }
    matrix_clear(&listed);
    free(same);
    return result;
}

void matrix_clear(struct matrix *matrix)
{
    free(matrix->first_edge);
    free(matrix->edges);
    *matrix = (struct matrix){0};
}

double matrix_total(const struct matrix *matrix)
{
    double total = 0;
    for (int i = 0; matrix->count && i < matrix->first_edge[matrix->count]; i++)
        total += matrix->edges[i].weight;
    return total / 2;
}
