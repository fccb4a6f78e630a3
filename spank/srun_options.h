/* What the user asked of srun, as far as it concerns the plan. */
#ifndef SPANK_SRUN_OPTIONS_H
#define SPANK_SRUN_OPTIONS_H

#include "launcher/slurm/child.h"

/* Why such a launch cannot be planned, or NULL. */
const char *srun_options_obstacle(bool uses_spares);

/* Adds them as options of `coll-topo step plan`. */
void srun_options_describe(struct arguments *options);

#endif
