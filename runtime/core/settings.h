/* What the environment says about a group. */
#ifndef RUNTIME_CORE_SETTINGS_H
#define RUNTIME_CORE_SETTINGS_H

#include <limits.h>

#include "runtime/membership/heartbeat/watch.h"
#include "runtime/transport/worker.h"

struct settings {
    struct location location;
    int job_rank; /* -1 where unknown */
    char nics[512];
    char report[PATH_MAX];
    struct transport_setting transport;
    const struct messaging *messaging; /* NULL unless under MPI */
    struct time_limits limits;
    bool has_reducers;
    bool includes_reducers; /* as ranks, so none of the job's teams may use its world */
    bool verbose;
};

/* `config` gives the defaults. Its reserved[0] is the messaging. */
int settings_read(struct settings *settings, const ct_group_config *config, struct error *error);

/* The index in transports[], or -1 for "auto". `source` is for the message. */
int settings_find_transport(const char *source, const char *name, int *index, struct error *error);

#endif
