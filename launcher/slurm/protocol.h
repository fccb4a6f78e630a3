/* What the plugin and `coll-topo step` say to each other. They are installed together, so none of
 * it is a public interface.
 *
 * A request is the action, its options, and text on stdin. A reply is a series of "KEY=VALUE"
 * records on stdout, each ending with a NUL. It counts only if its last record is REPLY_END. */
#ifndef LAUNCHER_SLURM_PROTOCOL_H
#define LAUNCHER_SLURM_PROTOCOL_H

#include <stdlib.h>
#include <string.h>

#include "topo/base/clock.h"

#define REPLY_END "end"
#define REPLY_ERROR "error" /* why the action failed; the job then goes on without it */

/* `step limits` replies with values for the options of a new allocation. */
#define REPLY_SWITCHES "switches"
#define REPLY_SEGMENT "segment"

/* `step plan` reads the step's host list on one line, and then "TASKS FIRST-RANK" for each host.
 * Its operands are options for the probe's srun. A reply without a serialized plan leaves the step
 * alone.
 */
#define REPLY_REFUSE "refuse" /* why the launch must fail */
#define REPLY_ORDER "order"   /* indexes into the host list, in rank order, if that changes */
#define REPLY_PLAN "plan"     /* what `step task` reads */
#define REPLY_LOADED "loaded" /* every host has the plugin */
#define REPLY_INJECT "inject" /* every host can preload the MPI adapter, and should */

/* `step task` replies with these. */
#define REPLY_VARIABLE "variable" /* NAME=VALUE */
#define REPLY_CPUS "cpus"         /* as in "0-3,64-67" */
#define REPLY_MEMORY "memory"     /* the NUMA node to prefer */

/* From srun to the nodes. With --export=NONE, only names that start with SLURM_ get there. */
#define CARRIED "SLURM_COLL_TOPO_"
#define CARRIED_PLAN CARRIED "PLAN_%d" /* in pieces, from 0 */
#define CARRIED_INJECT CARRIED "INJECT"
#define CARRIED_RENDEZVOUS CARRIED "RENDEZVOUS"
#define CARRIED_SECRET CARRIED "SECRET"
#define CARRIED_PMI_MAPPING CARRIED "PMI_MAPPING"
#define CARRIED_FAILURE CARRIED "FAILURE" /* no task may start; rank 0 exits with this status */
#define CARRIED_PROBE CARRIED "PROBE"     /* marks a step of our own */
/* The plugin sets this in such a step, which proves that the node has loaded it. It is
 * "CORES/GPU,GPU,...". */
#define PROBE_RESOURCES CARRIED "RESOURCES"

/* `resources` is that variable's value, or NULL. */
static inline int resources_count_gpus(const char *resources)
{
    int count = 0;
    for (const char *at = resources ? strchr(resources, '/') : NULL; at && at[1];
         at = strchr(at + 1, ','))
        count++;
    return count;
}

/* How long the probe may take. It may have to wait for the job's prolog. */
static inline int64_t probe_time_limit(void)
{
    const char *text = getenv("COLL_TOPO_PROBE_TIMEOUT");
    long seconds = text ? strtol(text, NULL, 10) : 0;
    return (seconds > 0 && seconds <= 86400 ? seconds : 60) * SECOND;
}

#endif
