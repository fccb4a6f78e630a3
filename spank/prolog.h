/* Without PrologFlags=Alloc, a host runs the job's prolog at its first launch, and shows it that
 * launch's SPANK variables. That launch is the probe, so it must carry those of the real step. It
 * cannot carry the plugins' options themselves, which would start the user's container. */
#ifndef SPANK_PROLOG_H
#define SPANK_PROLOG_H

#include "spank/plugin.h"

/* Whether a first launch may run a prolog: Slurm's own, or a plugin's. */
bool prolog_is_pending(void);

/* Puts the variables into srun's environment, for the probe's srun. Returns their number, or -1 if
 * they cannot be found. */
int prolog_export_variables(spank_t spank);
void prolog_unexport_variables(int count);

/* In the probe's srun: makes them its own. */
void prolog_import_variables(spank_t spank);

#endif
