/* How many GPUs a step has on each host. srun is not told, so it follows from the step's options.
 */
#ifndef LAUNCHER_SLURM_STEP_GPUS_H
#define LAUNCHER_SLURM_STEP_GPUS_H

#include "launcher/slurm/host.h"
#include "launcher/slurm/step.h"

/* Fills in `gpus`, one for each host. Returns false if Slurm may have chosen other numbers. */
bool step_gpus_count(const struct step_request *request, const struct host hosts[], int count,
                     int gpus[]);

/* Whether `hosts` like this one have the GPUs that the step asks for. */
bool step_gpus_fit(const struct step_request *request, const struct host *host, int hosts);

#endif
