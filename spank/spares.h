/* In srun, for a SPEC with spares=. */
#ifndef SPANK_SPARES_H
#define SPANK_SPARES_H

#include "launcher/slurm/child.h"
#include "launcher/spec/spec.h"
#include "spank/plugin.h"

enum spare_use spares_wanted(const struct settings *settings);

/* Before the step is made: names its hosts, unless the user has a say in them. `request` is the
 * helper's, begun. */
void spares_choose_hosts(struct arguments *request);

/* Starts the reducers that the plan lists, and leaves their addresses for the tasks. */
void spares_start(spank_t spank, const struct settings *settings, const char *list, uint32_t hosts,
                  int64_t time_limit);
void spares_stop(void);

#endif
