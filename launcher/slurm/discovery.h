/* Finds an allocation's hardware and fabric once, and keeps them for its later steps. */
#ifndef LAUNCHER_SLURM_DISCOVERY_H
#define LAUNCHER_SLURM_DISCOVERY_H

#include "launcher/slurm/allocation.h"
#include "launcher/slurm/step.h"
#include "topo/hostlist.h"

/* Fills `allocation` with at least what can be had about `hosts`, those of the step. What fails is
 * left out. Unless `needs_facts`, hosts are probed only if the job has GPUs there. */
void discovery_run(struct allocation *allocation, const struct step_request *request,
                   const struct policy *policy, const struct hostlist *hosts, bool needs_facts);

/* The site's fabric files and Slurm's topology as one. NULL if there is none. */
struct fabric *discovery_fabric(const struct allocation *allocation,
                                const struct step_request *request, const struct policy *policy);

#endif
