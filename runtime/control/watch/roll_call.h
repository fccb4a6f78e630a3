#ifndef RUNTIME_CONTROL_WATCH_ROLL_CALL_H
#define RUNTIME_CONTROL_WATCH_ROLL_CALL_H

#include "runtime/control/connect/switchboard.h"

/* Agrees on who survives in a broken group. The lowest rank that can be reached decides: it waits
 * until every other has reported, is found gone, or has used up `patience` (nanoseconds). Fills
 * `survivors`, which has room for all ranks, in ascending order, and returns their number. That
 * may leave out this rank. -1 on failure. */
int roll_call(struct switchboard *switchboard, const struct health *health, int64_t patience,
              int *survivors, struct error *error);

#endif
