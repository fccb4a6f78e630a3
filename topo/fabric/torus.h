/* Slurm's rings and toruses: blocks whose hosts are cabled to their neighbours. A ring is a torus
 * of one dimension. Cells are numbered with x varying fastest. */
#ifndef TOPO_FABRIC_TORUS_H
#define TOPO_FABRIC_TORUS_H

#include <stdbool.h>
#include <stdlib.h>

#define TORUS_DIMS 3

struct torus_text {
    char text[48];
};

/* How many cells there are, or 0 if a side is below 1 or they are more than a fabric has hosts. */
int torus_size(const int dims[TORUS_DIMS]);

static inline bool torus_is_ring(const int dims[TORUS_DIMS])
{
    return dims[1] == 1 && dims[2] == 1;
}

static inline int torus_coordinate(const int dims[TORUS_DIMS], int cell, int axis)
{
    for (int i = 0; i < axis; i++)
        cell /= dims[i];
    return cell % dims[axis];
}

/* The fewest cables between two cells. */
static inline int torus_hops(const int dims[TORUS_DIMS], int a, int b)
{
    int hops = 0;
    for (int i = 0; i < TORUS_DIMS; a /= dims[i], b /= dims[i], i++) {
        int apart = abs(a % dims[i] - b % dims[i]);
        hops += 2 * apart > dims[i] ? dims[i] - apart : apart;
    }
    return hops;
}

/* A cell's place on a path that visits them all, one hop at a time. */
int torus_path_index(const int dims[TORUS_DIMS], int cell);

/* "ring of 8" or "4x4x2 torus". */
struct torus_text torus_name(const int dims[TORUS_DIMS]);

#endif
