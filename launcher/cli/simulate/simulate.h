#ifndef LAUNCHER_CLI_SIMULATE_SIMULATE_H
#define LAUNCHER_CLI_SIMULATE_SIMULATE_H

#include "launcher/cli/simulate/simulation.h"
#include "launcher/spec/spec.h"

#define COMMAND "bench --simulate"

/* Memory grows with the square of the ranks in one group. */
#define SIMULATE_MAX_GROUP 32768
#define SIMULATE_MAX_RANKS 1048576

/* Rates are in bytes per second, and 0 stands for a figure that was not given. */
struct simulate_options {
    const struct bench_options *bench; /* those that bench itself has */
    const char *fabric, *nodes, *spares, *plan, *tuning;
    struct spec spec;
    int axis; /* -1: one group of all ranks */
    int64_t tasks_per_node, rails;
    double rate, latency, node_rate, node_latency, oversubscription;
    bool no_plan, unpipelined, reproducible;
};

/* As flags_parse(). */
int simulate_parse_options(struct simulate_options *options, struct bench_options *bench, int argc,
                           char **argv);

/* The imagined job: its network, and the groups of ranks that each run the operation. */
struct simulated_job {
    struct fabric *fabric;
    struct hostlist *hosts;
    struct network *network;
    struct selection selection;
    struct hierarchy **groups;
    int group_count;
    int spare_count;          /* the last of the hosts */
    struct reducer *reducers; /* that many for each group */
};

/* Start from {0}, and release it whatever the result. */
int simulated_job_create(struct simulated_job *job, const struct simulate_options *options,
                         struct error *error);
void simulated_job_release(struct simulated_job *job);

#endif
