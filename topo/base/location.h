/* A host's part of the plan: all that a task must be told about where it sits. Ranks exchange their
 * locations when a group starts, so no task needs the whole plan. */
#ifndef TOPO_BASE_LOCATION_H
#define TOPO_BASE_LOCATION_H

#include <stdint.h>

#include "topo/base/error.h"

#define LOCATION_VARIABLE "COLL_TOPO_PLAN"
#define MAX_RAILS 16
#define ALL_RAILS ((rail_mask)0xffff)
#define NIC_NAME_SIZE 64

/* Of a step. Each takes an srun, and room in the one variable that gives tasks their addresses. */
#define MAX_REDUCERS 512

typedef uint16_t rail_mask;

struct location_rail {
    char interface[NIC_NAME_SIZE]; /* "" if the rail has no IP interface */
    char device[NIC_NAME_SIZE];    /* the RDMA device, or "" */
    int port;                      /* of that device */
};

/* Places are numbered within the plan, and -1 where unknown. */
struct location {
    char host[256]; /* Slurm's name for it */
    int block;      /* a multi-node NVLink domain, or Slurm's block */
    int pod;
    int leaf;                /* the leaf group */
    int position;            /* on a short ring through a torus or dragonfly; else 0 */
    double oversubscription; /* of that group's uplinks; 0 where unknown */
    /* Entry i is rail i on every host; both names are "" where a host lacks it. With no rails, the
     * runtime works them out. */
    int rail_count;
    struct location_rail rails[MAX_RAILS];
};

/* The location of this host when there is no plan. */
void location_init(struct location *location);

/* The value for LOCATION_VARIABLE, one line of JSON. The caller frees it. NULL without memory. */
char *location_encode(const struct location *location);
int location_decode(struct location *location, const char *text, struct error *error);

#endif
