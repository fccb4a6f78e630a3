/* How `coll-topo status` reaches the collectors on one host: by abstract UNIX sockets, which leave
 * no file behind. Anyone may bind or call such a name, so each end checks the other's user. */
#ifndef LAUNCHER_CLI_COLLECT_QUERY_H
#define LAUNCHER_CLI_COLLECT_QUERY_H

#include <stdint.h>
#include <stdio.h>

/* These return a descriptor, or -1. Only callers of our own user are accepted. */
int query_listen(int64_t job, int64_t step);
int query_accept(int listener);

/* Copies the answer of each of the job's collectors to `out`. */
void query_collectors(int64_t job, FILE *out);

#endif
