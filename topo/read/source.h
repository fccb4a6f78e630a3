/* Topology files of any known format, told by their content. */
#ifndef TOPO_READ_SOURCE_H
#define TOPO_READ_SOURCE_H

#include "topo/fabric/fabric.h"
#include "topo/node/node.h"

/* What has been read. Start from {0}. */
struct source {
    int node_count, fabric_count;
    struct node **nodes;
    struct fabric **fabrics;
    size_t node_room, fabric_room;
    const char *format; /* of the last text, for people */
    /* While labelled lines are read: the host that the label names, or "". Else NULL. */
    const char *host;
};

/* These add a file's nodes, of which it may have several, or its one fabric. A path of "-" is
 * stdin. `text` is overwritten. Even after a failure, the source must be cleared. */
int source_read(struct source *source, const char *path, struct error *error);
int source_parse(struct source *source, char *text, const char *name, struct error *error);

/* These take the thing over, even on failure. Given NULL, they fail and leave `error` alone. */
int source_add_node(struct source *source, struct node *node, struct error *error);
int source_add_fabric(struct source *source, struct fabric *fabric, struct error *error);

/* Replaces the fabrics from `first` on with their fabric_merge(). */
int source_merge_fabrics(struct source *source, int first, struct error *error);

void source_clear(struct source *source);

#endif
