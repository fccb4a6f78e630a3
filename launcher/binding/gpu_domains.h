#ifndef LAUNCHER_BINDING_GPU_DOMAINS_H
#define LAUNCHER_BINDING_GPU_DOMAINS_H

#include "launcher/plan.h"

/* On hosts with several NVLink domains, such as bridged pairs, reorders the GPUs so that ranks with
 * much measured traffic between them share one. Returns -1 without memory. */
int gpu_domains_follow_traffic(struct plan *plan);

#endif
