#ifndef LAUNCHER_PLACEMENT_TOUR_H
#define LAUNCHER_PLACEMENT_TOUR_H

#include "launcher/plan.h"

/* Gives each host its `position` on a short ring through them all, which starts at host 0. `hosts`
 * has them in tree order. Returns -1 without memory. */
int tour_find(struct plan *plan, const int *hosts);

#endif
