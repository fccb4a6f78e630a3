/* All that the plugin takes from Slurm beyond <slurm/spank.h>, which offers no way to read a
 * command's options or to number a step's ranks. None of it has changed from 22.05 to 26.05. It is
 * looked up and checked at run time, so a release that differs only costs the placement. */
#ifndef SPANK_INTERNALS_H
#define SPANK_INTERNALS_H

#include <slurm/slurm.h>

#include "spank/plugin.h"

/* The options of srun, sbatch or salloc by their long names, however they were given. This is the
 * interface that Slurm's cli_filter plugins use. */
bool options_available(void);
bool option_given(const char *name);
/* The caller frees it. NULL if it was not given. */
char *option_value(const char *name);
/* An option that this release lacks is ignored. */
void option_set(const char *name, const char *value);

/* slurm.conf as the command has read it, or NULL. */
const slurm_conf_t *site_configuration(void);

/* In srun: each NAME=VALUE that Slurm passes on to a job's prolog for plugins. The list is srun's,
 * and has `*count` entries. NULL if it cannot be found. */
char *const *prolog_variables_find(spank_t spank, int *count);

/* In local_user_init: the layout that srun is about to send to the nodes, or NULL. */
slurm_step_layout_t *step_layout_find(spank_t spank);

#endif
