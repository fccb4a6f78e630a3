/* Which ranks a step has on each host. Everything that numbers tasks reads this one table: the
 * launch message, --label, stdin, --multi-prog, PMI2 and PMIx. */
#ifndef SPANK_LAYOUT_H
#define SPANK_LAYOUT_H

#include <slurm/slurm.h>
#include <stdbool.h>

#include "topo/base/error.h"

/* The input of `coll-topo step plan`. The caller frees it. NULL without memory. */
char *layout_describe(const slurm_step_layout_t *layout, int argc, char *const argv[]);

/* Numbers the ranks as `order` says: a host's index and a count for each run of ranks. Each host
 * keeps its number of tasks, and so its resources. After a failure nothing has changed.
 *
 * `*pmi_mapping` becomes NULL, or text to free that must replace the one from Slurm's PMI2. */
int layout_reorder(slurm_step_layout_t *layout, const char *order, bool for_pmix,
                   char **pmi_mapping, struct error *error);

#endif
