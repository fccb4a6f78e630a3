/* What a launch must know about a host: a node file, with the members below added. */
#ifndef LAUNCHER_SPEC_NODE_FACTS_H
#define LAUNCHER_SPEC_NODE_FACTS_H

#include <jansson.h>

#include "topo/base/error.h"

#define FACT_PLUGIN "plugin"   /* whether Slurm loads the plugin there */
#define FACT_ADAPTER "adapter" /* whether the MPI adapter is installed there */

/* Reads and checks FOLDER/HOST.json, which the site has stored. NULL on failure. */
json_t *node_facts_read(const char *folder, const char *host, struct error *error);

#endif
