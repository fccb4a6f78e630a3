/* The files that show and check are given, sorted into nodes and fabrics. */
#ifndef LAUNCHER_CLI_TOPOLOGY_INPUTS_H
#define LAUNCHER_CLI_TOPOLOGY_INPUTS_H

#include "topo/read/source.h"

/* Start from {0}. */
struct inputs {
    int node_count, fabric_count;
    struct node **nodes;
    struct fabric **fabrics;
    size_t node_room, fabric_room;
    struct fabric *merged;
};

/* Reads a file, and says any warning. A node without a name is named after its file. */
int inputs_read(struct inputs *inputs, const char *path, struct error *error);
/* Takes over what `source` holds, even on failure. */
int inputs_add(struct inputs *inputs, struct source *source, struct error *error);

/* The nodes' multi-node NVLink domains, as blocks. The caller destroys it. NULL on failure. */
struct fabric *inputs_nvlink_domains(const struct inputs *inputs, struct error *error);

/* All the fabrics and those domains as one, which `inputs` owns. NULL on failure. */
const struct fabric *inputs_merge(struct inputs *inputs, struct error *error);

void inputs_clear(struct inputs *inputs);

#endif
