/* A task's variables, in slurmstepd. */
#ifndef SPANK_TASK_ENVIRONMENT_H
#define SPANK_TASK_ENVIRONMENT_H

#include "spank/plugin.h"

/* Valid until the task's environment changes. NULL if it is unset. */
const char *task_variable(spank_t spank, const char *name);

/* Also passes it into an Apptainer container that would drop it. */
void task_set_variable(spank_t spank, const char *name, const char *value);

/* Preloads the MPI adapter, in an Apptainer container too. */
void task_inject_adapter(spank_t spank);
void task_inject_profiler(spank_t spank);

/* Takes it out of the preloads again. */
void task_withdraw_adapter(spank_t spank);

#endif
