/* What lldpd knows of a host's neighbours, in its formats json and json0. */
#ifndef TOPO_READ_LLDP_H
#define TOPO_READ_LLDP_H

#include "topo/fabric/build.h"

/* From `lldpcli -f json show chassis`: the host's own name. NULL for any other value. */
const char *lldp_local_name(const json_t *value);

/* From `lldpctl -f json`: adds to a cabled fabric a port for each interface that has a switch at
 * its far end. Returns 0, or -1 with an error that has no file name. */
bool lldp_lists_neighbours(const json_t *value);
int lldp_read_neighbours(struct builder *builder, const char *host, const json_t *value,
                         struct error *error);

#endif
