/* What the environment says about a group. */
#ifndef RUNTIME_GROUP_SETTINGS_H
#define RUNTIME_GROUP_SETTINGS_H

#include <limits.h>

#include "runtime/control/watch/monitor.h"
#include "topo/base/seat.h"

enum transport_wish {
    TRANSPORT_AUTO,
    TRANSPORT_TCP,
    TRANSPORT_VERBS
};

struct settings {
    struct seat seat;
    int job_rank; /* -1 where unknown */
    char nics[512];
    char report[PATH_MAX];
    enum transport_wish transport;
    struct time_limits limits;
    int64_t start_limit; /* how long to wait for ranks to join or to shrink */
    bool verbose;
};

/* `config` gives the defaults. */
int settings_read(struct settings *settings, const ct_group_config *config, struct error *error);

#endif
