/* What lldpd knows of a host's or switch's neighbours, in its formats json and json0. */
#ifndef TOPO_READ_LLDP_H
#define TOPO_READ_LLDP_H

#include "topo/fabric/build.h"
#include "topo/hostlist.h"

/* The machine whose neighbours are listed. */
struct lldp_system {
    char name[HOST_NAME_SIZE]; /* "" where unknown */
    uint64_t mac;              /* its chassis ID, or 0 */
};

/* From `lldpcli -f json show chassis`. Any other value leaves `system` as it is. */
void lldp_read_chassis(struct lldp_system *system, const json_t *value);

/* From `lldpctl -f json`: adds to a cabled fabric a host's port, or a switch's link, for each
 * interface that has a switch at its far end. Returns 0, or -1 with an error that has no file name.
 */
bool lldp_lists_neighbours(const json_t *value);
int lldp_read_neighbours(struct builder *builder, const struct lldp_system *system,
                         const json_t *value, struct error *error);

#endif
