#ifndef RUNTIME_MEMBERSHIP_AGREEMENT_SURVIVORS_H
#define RUNTIME_MEMBERSHIP_AGREEMENT_SURVIVORS_H

#include "runtime/membership/heartbeat/watch.h"

/* Agrees on who survives in a broken team. The lowest rank that can be reached decides: it waits
 * until every other has reported, is found gone, or has used up `patience` (nanoseconds). Fills
 * `survivors`, which has room for all ranks, in ascending order, and returns their number. That
 * may leave out this rank. -1 without memory. */
int survivors_agree(struct inbox *inbox, struct watch *watch, const struct health *health,
                    int64_t patience, int *survivors);

#endif
