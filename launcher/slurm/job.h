/* What the controller knows about a running job. */
#ifndef LAUNCHER_SLURM_JOB_H
#define LAUNCHER_SLURM_JOB_H

#include <jansson.h>

#include "launcher/slurm/commands.h"

/* Members of a host's entry. */
#define JOB_GPUS "gpus"       /* Slurm's numbers for the job's GPUs there, as in "0-1,3" */
#define JOB_CPUS "cpus"       /* how many the job has there */
#define JOB_ADDRESS "address" /* NodeAddr */

#define PROBE_STEP "coll-topo" /* its name */

/* Text that tells this run of the job from an earlier one, and from any other job that had its
 * number. Resizing does not change it. The caller frees it. NULL if Slurm does not say. */
char *job_identify(const struct slurm *slurm, const char *job);

/* The names of the job's hosts, to an entry for each. NULL on failure. */
json_t *job_list_hosts(const struct slurm *slurm, const char *job, struct error *error);
/* The same, from the output of `scontrol show job --details`, which it cuts up. */
json_t *job_parse_hosts(char *text, const char *job, struct error *error);

/* As slurm_ask(), for a line from sinfo for each host. */
int job_ask_about_hosts(struct child *sinfo, const struct slurm *slurm, json_t *hosts,
                        const char *format);

/* Adds JOB_ADDRESS to those entries for which Slurm tells it. */
void job_add_addresses(const struct slurm *slurm, json_t *hosts);

/* The numbers of this user's jobs that have not ended, as keys. NULL on failure. */
json_t *job_list_live(const struct slurm *slurm);

#endif
