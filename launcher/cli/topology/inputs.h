/* The files that show and check are given. */
#ifndef LAUNCHER_CLI_TOPOLOGY_INPUTS_H
#define LAUNCHER_CLI_TOPOLOGY_INPUTS_H

#include "topo/read/source.h"

/* Reads a file, and says any warning. A node without a name is named after its file. */
int inputs_read(struct source *inputs, const char *path, struct error *error);

/* The nodes' multi-node NVLink domains, as blocks. The caller destroys it. NULL on failure. */
struct fabric *inputs_nvlink_domains(const struct source *inputs, struct error *error);

/* Makes one fabric of them all and those domains, which `inputs` owns. NULL on failure. */
const struct fabric *inputs_merge(struct source *inputs, struct error *error);

#endif
