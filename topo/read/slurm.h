/* What Slurm's topology formats have in common. Errors carry no file name or line. */
#ifndef TOPO_READ_SLURM_H
#define TOPO_READ_SLURM_H

#include "topo/fabric/build.h"
#include "topo/hostlist.h"

struct slurm_place {
    const char *file;
    int line;
};

/* Start from {builder_create(false)}. */
struct slurm_topology {
    struct builder *builder;
    struct slurm_place at; /* the caller keeps it current */
    struct slurm_switch *switches;
    size_t switch_room;
    int block_count, largest_block;
    struct slurm_aggregate *aggregates;
    size_t aggregate_count, aggregate_room;
    int stated_block_size; /* as scontrol gives it on each block, or 0 */
    long names;            /* expanded so far */
};

/* Part of a torus, and the hosts that fill it with x varying fastest. */
struct slurm_region {
    int anchor[TORUS_DIMS], dims[TORUS_DIMS];
    const char *nodes;
};

/* `nodes`, `children` and `blocks` are host lists, or NULL. */
int slurm_add_switch(struct slurm_topology *topology, const char *name, const char *nodes,
                     const char *children, struct error *error);
int slurm_add_ring(struct slurm_topology *topology, const char *name, const char *nodes,
                   struct error *error);
/* `size` is in hosts, or 0 if it is not stated. */
int slurm_add_aggregate(struct slurm_topology *topology, const char *blocks, int size,
                        struct error *error);

/* These return the block, or -1. The `nodes` of a torus are those whose cells are not known. */
int slurm_add_block(struct slurm_topology *topology, const char *name, const char *nodes,
                    struct error *error);
int slurm_add_torus(struct slurm_topology *topology, const char *name, const int dims[TORUS_DIMS],
                    const char *nodes, struct error *error);
int slurm_fill_region(struct slurm_topology *topology, int torus, const int dims[TORUS_DIMS],
                      const struct slurm_region *region, struct error *error);

/* As reader_finish(), after checking that every child switch is defined. */
struct fabric *slurm_finish(struct slurm_topology *topology, int result, const char *name,
                            struct error *error);

#endif
