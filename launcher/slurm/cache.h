/* A text that the steps of one job share on srun's host: TMP/coll-topo-UID/CLUSTER.JOB. */
#ifndef LAUNCHER_SLURM_CACHE_H
#define LAUNCHER_SLURM_CACHE_H

#include "launcher/slurm/commands.h"

struct cache;

/* NULL if there is no folder that only this user can enter, or if Slurm does not know the job. Only
 * cache_store() does not accept NULL. `slurm` and `job` must outlive it. */
struct cache *cache_open(const struct slurm *slurm, const char *tmp, const char *cluster,
                         const char *job, struct error *error);
/* Releases the lock. */
void cache_close(struct cache *cache);

/* The text, which the caller frees. NULL unless it is whole, and was stored by this release for
 * this run of the job. It needs no lock. */
char *cache_load(const struct cache *cache);

/* Waits for other writers until Slurm's deadline. Returns -1 if one of them outlasts it. */
int cache_lock(struct cache *cache);

/* Replaces the text, and removes those of the user's jobs that have ended. */
int cache_store(const struct cache *cache, const char *text, struct error *error);

#endif
