/* The handout is "STEP<tab>KIND<tab>KIND...<tab><tab>HOST<tab>HOST...<tab>". STEP and each KIND
 * are JSON, which has no bare tab, so that a task finds its own and parses no other. A HOST is
 * "name kind node_rank block pod leaf". */
#ifndef LAUNCHER_TASK_HANDOUT_H
#define LAUNCHER_TASK_HANDOUT_H

#include "launcher/task/task.h"

/* What one host reads from a handout. */
struct part {
    json_t *step, *kind;
    struct seat seat;
    int node_rank;
};

/* handout_clear() is due whether or not this fails. */
int handout_find(const char *handout, const char *host, struct part *part, struct error *error);
void handout_clear(struct part *part);

/* Stands for request_host.resources, in few bytes. */
json_int_t handout_digest(const char *resources);

#endif
