/* The reducers of a step, on the hosts of its allocation that it leaves free. */
#ifndef LAUNCHER_SLURM_SPARES_H
#define LAUNCHER_SLURM_SPARES_H

#include "launcher/slurm/allocation.h"
#include "launcher/slurm/step.h"

/* A reducer prints this, its secret and its addresses, once it listens. */
#define REDUCER_MARK "coll-topo-reducer "

/* For `step plan`: replies with the spares, if there are any. */
void spares_reply(const struct step_request *request, const struct plan *plan,
                  const struct allocation *allocation);

#endif
