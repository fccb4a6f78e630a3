/* A topology file of any known format, told by its content. */
#ifndef TOPO_READ_SOURCE_H
#define TOPO_READ_SOURCE_H

#include "topo/fabric/fabric.h"
#include "topo/node/node.h"

/* One of the two is set. */
struct source {
    const char *format; /* for people */
    struct node *node;
    struct fabric *fabric;
};

/* A path of "-" is stdin. */
int source_read(struct source *source, const char *path, struct error *error);
/* `text` is overwritten. */
int source_parse(struct source *source, char *text, const char *name, struct error *error);
void source_clear(struct source *source);

#endif
