/* InfiniBand's link speeds by name. */
#ifndef TOPO_FABRIC_RATE_H
#define TOPO_FABRIC_RATE_H

#include "topo/fabric/fabric.h"

struct rate_text {
    char text[32];
};

/* `speed` is a name such as "HDR", and ends at the first character that is no letter or digit. An
 * unknown one gives a rate of 0. */
struct link_rate rate_of(int lanes, const char *speed);

/* "4xHDR". */
struct rate_text rate_name(struct link_rate rate);

/* "200 Gbit/s" or "45.8 Tbit/s". */
struct rate_text bandwidth_name(double mbit);

#endif
