/* The administrator's policy file, as it applies to one partition. */
#ifndef LAUNCHER_SPEC_POLICY_H
#define LAUNCHER_SPEC_POLICY_H

#include <jansson.h>

#include "launcher/spec/spec.h"

#define POLICY_MAX_FABRICS 8

enum policy_mode {
    MODE_OPT_IN,
    MODE_OFF,
    MODE_ON,
};

/* What users may not override. */
enum policy_lock {
    LOCK_MODE = 1 << 0, /* no opting out */
    LOCK_ORDER = 1 << 1,
    LOCK_BIND = 1 << 2,
    LOCK_INJECT = 1 << 3,
    LOCK_WEIGHTS = 1 << 4,
    LOCK_NICS = 1 << 5,
    LOCK_ENVIRONMENT = 1 << 6,
    LOCK_ENV = 1 << 7,
};

/* {0} is the policy of a site without a file. Strings are NULL where unset; paths are absolute. */
struct policy {
    enum policy_mode mode;
    int fabric_count;
    const char *fabrics[POLICY_MAX_FABRICS]; /* for fabric_read() and fabric_merge() */
    const char *node;                        /* for probe_options.override */
    const char *node_facts; /* a folder of files from `coll-topo discover --node` */
    const char *nics;
    const char *report, *metrics; /* patterns, for report_path_expand() */
    int weights[AXIS_COUNT];      /* 0 where not given */
    enum spec_choice order, bind, inject, env;
    unsigned locked;
    json_t *environment; /* names to strings; it includes what the keys for the runtime set */
    int max_leaves;      /* for Slurm's --switches; 0 for no limit */
    int max_leaves_wait; /* in seconds; 0 leaves it to Slurm */
    int segment_size;    /* for Slurm's --segment; 0 for none */
    bool refuse_without_topology;
    json_t *storage; /* owns the strings */
};

/* Checks the whole file, and applies `partition`'s overrides. A NULL `path` gives the defaults, and
 * so does failure. `partition` may be NULL; of a comma list, the first that the file names counts.
 */
int policy_load(struct policy *policy, const char *path, const char *partition,
                struct error *error);
void policy_clear(struct policy *policy);

/* For `coll-topo check`: calls `found` with each fault, as "FILE:LINE: cause", and returns their
 * number. Unlike policy_load(), it also reads the files that the policy names. */
int policy_check(const char *path, void (*found)(const char *fault, void *data), void *data);

/* Whether a step is ours. `flagged` says that --coll-topo was given or inherited. */
bool policy_engages(const struct policy *policy, const struct spec *spec, bool flagged);

/* The NIC filter in force, given the user's COLL_TOPO_NICS. Either may be NULL. */
const char *policy_nic_filter(const struct policy *policy, const char *users);

#endif
