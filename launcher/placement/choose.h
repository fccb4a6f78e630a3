#ifndef LAUNCHER_PLACEMENT_CHOOSE_H
#define LAUNCHER_PLACEMENT_CHOOSE_H

#include "launcher/plan.h"

struct hosts_wanted {
    int count;
    int unit;            /* hosts that should share an NVLink domain */
    bool spreads_spares; /* reducers do most good where each leaf has some */
};

/* Moves the best of `hosts`, which are `count` indexes into the plan's, to their start: whole
 * NVLink domains, and then the fewest pods and leaves. Returns -1 without memory. */
int choose_hosts(const struct plan *plan, int *hosts, int count, struct hosts_wanted wanted);

#endif
