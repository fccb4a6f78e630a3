/* The speed that a NIC is rated for. */
#ifndef RUNTIME_TELEMETRY_RECORDING_NIC_RATING_H
#define RUNTIME_TELEMETRY_RECORDING_NIC_RATING_H

#include "topo/base/location.h"

/* In bytes per second; 0 if unknown. */
double nic_rating(const struct location_rail *rail);

#endif
