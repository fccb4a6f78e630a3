/* What Slurm's topology formats have in common. Errors carry no file name or line. */
#ifndef TOPO_READ_SLURM_H
#define TOPO_READ_SLURM_H

#include "topo/fabric/build.h"
#include "topo/hostlist.h"

/* Start from {builder_create(false)}. */
struct slurm_topology {
    struct builder *builder;
    int line; /* the caller keeps it current */
    struct slurm_switch *switches;
    size_t switch_room;
    int block_count;
    long names_before; /* the line above */
    long names;        /* expanded so far */
};

/* `nodes` and `children` are host lists, or NULL. */
int slurm_add_switch(struct slurm_topology *topology, const char *name, const char *nodes,
                     const char *children, struct error *error);
int slurm_add_block(struct slurm_topology *topology, const char *name, const char *nodes,
                    struct error *error);

/* As reader_finish(), after checking that every child switch is defined. */
struct fabric *slurm_finish(struct slurm_topology *topology, int result, const char *name,
                            struct error *error);

#endif
