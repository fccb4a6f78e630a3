/* Which hosts of a job a step can have at once. */
#ifndef LAUNCHER_SLURM_VACANCY_H
#define LAUNCHER_SLURM_VACANCY_H

#include "launcher/slurm/cache.h"
#include "topo/hostlist.h"

/* Of a host's entry from job_list_hosts(): why it cannot be had, as in "is down". */
#define HOST_OBSTACLE "obstacle"

/* The name of the reducers' steps, which hold no host. */
#define REDUCER_STEP "coll-topo-reducer"

/* Marks the hosts that are down, and those on which other steps run. */
void vacancy_check(const struct slurm *slurm, const char *job, json_t *hosts);

/* Steps that start together each choose before Slurm knows of the others, so they leave word in the
 * job's cache, under its lock. A claim lasts as long as its srun. `cache` may be NULL. */
void vacancy_check_claims(const struct cache *cache, json_t *hosts);
void vacancy_claim(const struct cache *cache, const char *const names[], int count);

#endif
