/* Runs schedules against the links of a network.
 *
 * A stage lasts one latency plus the time of its busiest link. The first segment takes all stages
 * in turn. Each further one adds the time that the busiest link needs for a whole segment, or more
 * if latency or the number of messages limits the pipeline. */
#ifndef LAUNCHER_CLI_SIMULATE_SIMULATION_H
#define LAUNCHER_CLI_SIMULATE_SIMULATION_H

#include "launcher/cli/simulate/network.h"
#include "runtime/coll/select/selection.h"

/* Groups of one size that make the same call at the same time, and share no rank. Their host labels
 * are indexes into the network's hosts. */
struct scenario {
    struct network *network;
    struct level_cost node; /* a rank sends and receives inside its host at this cost */
    double rail_latency;
    struct hierarchy *const *groups;
    int group_count;
    const struct algorithm *algorithm;
    enum collective collective;
    int root;
};

/* What the schedules put on the links, for any size. */
struct simulation;

/* NULL on failure. What `scenario` points to must outlive it. */
struct simulation *simulation_create(const struct scenario *scenario, struct error *error);
void simulation_destroy(struct simulation *simulation);

struct outcome {
    double seconds;
    int stages;
    char busiest_link[600];
    double busiest_utilisation; /* the share of the time that it is busy */
    double nic_utilisation;     /* the same, averaged over the hosts' NICs */
    double nic_bytes;           /* that all hosts send */
    double uplink_bytes;        /* that leave their leaf switch */
};

/* `bytes` are those of the vector, or of all parts together. */
void simulation_run(const struct simulation *simulation, double bytes, double segments,
                    struct outcome *outcome);

#endif
