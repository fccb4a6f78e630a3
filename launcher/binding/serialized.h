/* The serialized plan is "STEP<tab>KIND<tab>KIND...<tab><tab>HOST<tab>HOST...<tab>". STEP and each
 * KIND are JSON, which has no bare tab, so that a task finds its own and parses no other. A HOST is
 * "name kind node_rank block pod leaf position". */
#ifndef LAUNCHER_BINDING_SERIALIZED_H
#define LAUNCHER_BINDING_SERIALIZED_H

#include "launcher/binding/task.h"

/* What one host reads from a serialized plan. */
struct serialized_part {
    json_t *step, *kind;
    struct location location;
    int node_rank;
};

/* serialized_clear() is due whether or not this fails. */
int serialized_find(const char *serialized, const char *host, struct serialized_part *part,
                    struct error *error);
void serialized_clear(struct serialized_part *part);

#endif
