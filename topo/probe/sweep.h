/* Sweeping InfiniBand subnets with libibnetdisc, which is opened at run time. */
#ifndef TOPO_PROBE_SWEEP_H
#define TOPO_PROBE_SWEEP_H

#include "topo/fabric/build.h"

struct sweep_options {
    const char *device; /* NULL takes the first that is up */
    int port;           /* 0 does too */
    uint64_t m_key;
};

/* Adds the subnet behind one local port to a cabled builder. */
int sweep_subnet(struct builder *builder, const struct sweep_options *options, struct error *error);

#endif
