/* A sparse traffic matrix: the bytes that each two ranks exchange, both ways together. */
#ifndef LAUNCHER_MATRIX_H
#define LAUNCHER_MATRIX_H

#include <stddef.h>

#define MATRIX_MAX_FLOWS (1 << 26)

struct edge {
    int to;
    float weight;
};

/* Start from {0}. */
struct matrix {
    int count;
    int *first_edge;    /* of each rank, and one more for the end */
    struct edge *edges; /* each is listed at both ends */
};

struct matrix_flow {
    int from, to;
    float bytes;
};

/* The functions that return a number give -1 without memory. matrix_clear() is due either way. */

/* Flows of one pair add up, and those from a rank to itself are dropped. */
int matrix_init(struct matrix *matrix, int count, const struct matrix_flow *flows, size_t length);

/* The traffic between `count` groups, where rank r is in group_of[r]. */
int matrix_contract(struct matrix *groups, const struct matrix *ranks, const int *group_of,
                    int count);
void matrix_clear(struct matrix *matrix);

double matrix_total(const struct matrix *matrix);

#define FOR_EDGES(edge_, matrix, rank)                                                             \
    for (const struct edge *edge_ = (matrix)->edges + (matrix)->first_edge[rank],                  \
                           *edge_##_end = (matrix)->edges + (matrix)->first_edge[(rank) + 1];      \
         edge_ < edge_##_end; edge_++)

#endif
