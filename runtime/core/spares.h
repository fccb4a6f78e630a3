/* Joins a world to the reducers on its job's spare nodes, and keeps it joined to those that live.
 */
#ifndef RUNTIME_CORE_SPARES_H
#define RUNTIME_CORE_SPARES_H

#include "runtime/core/team.h"

/* Collective over `team`, which has all ranks of a new world, and serves nothing else. Whatever
 * goes wrong with the reducers only costs a warning. */
void spares_join(ct_group *team);

/* Accepts NULL. */
void spares_leave(struct spares *spares);

/* ---- For spares.c ---- */

/* Collective. Makes the team of ranks and reducers. Returns NULL after a warning. */
ct_group *spares_invite(ct_group *team, int *step_hosts);

/* Collective. Times the reducers, and sets the pool's weights. Returns whether they help. */
bool spares_weigh(ct_group *team, const struct peers *peers);

/* ---- For the reducers too ---- */

/* How ranks and reducers watch each other. Nothing waits for these but the reducers' help. */
#define SPARES_LIMITS ((struct time_limits){.silence = 10 * SECOND, .start = 20 * SECOND})

/* Destroys a failed team of ranks and reducers, the first of which is `first_reducer`. Returns the
 * team of those that are left, unless the fault was a rank's or no reducer is left. */
ct_group *spares_regroup(ct_group *failed, int *first_reducer);

#endif
