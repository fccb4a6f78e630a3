/* Runs a team's allreduce with reducers, where that pays.
 *
 * A reducer may die with its sums half delivered. So the ranks finish the schedule whatever is
 * missing, and then agree whether anything was. If so, they restore their input and start again. */
#ifndef RUNTIME_COLL_REDUCER_OFFLOAD_H
#define RUNTIME_COLL_REDUCER_OFFLOAD_H

#include "runtime/coll/runner.h"

/* These three are alike on all ranks. Starting returns false if the call is to run as usual. */
bool offload_start(struct runner *runner);
enum advance offload_advance(struct runner *runner);
/* What the whole team's call would use, or NULL if it is none of the reducers' algorithms. */
const struct algorithm *offload_algorithm(const struct runner *runner, const struct call *call);

/* Makes the reducers let go of the call's buffers. */
void offload_abandon(struct runner *runner);

/* It needs the lock, as the others do. */
void offloads_release(struct runner *runner);

#endif
