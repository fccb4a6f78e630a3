/* What is known about an allocation: an entry for each host, and Slurm's topology. */
#ifndef LAUNCHER_SLURM_ALLOCATION_H
#define LAUNCHER_SLURM_ALLOCATION_H

#include <jansson.h>
#include <stdbool.h>

/* Members of a host's entry, beside those of job.h. */
#define HOST_FACTS "facts"         /* its answer to the probe, or its stored file */
#define HOST_STORED "stored"       /* true for the latter */
#define HOST_PROBES "probes"       /* how often it was asked */
#define HOST_COMPLAINT "complaint" /* why it gave no answer */

/* Start from {0}. */
struct allocation {
    json_t *topology; /* the text of `scontrol show topology`, or NULL */
    json_t *hosts;    /* for allocation_host() */
};

void allocation_clear(struct allocation *allocation);

/* The host's entry, which stays the allocation's, or NULL. */
json_t *allocation_host(const struct allocation *allocation, const char *name);
/* Takes the reference to `entry`. */
void allocation_set_host(struct allocation *allocation, const char *name, json_t *entry);

/* The caller frees it. NULL without memory. */
char *allocation_format(const struct allocation *allocation);
/* Replaces `allocation` with what was formatted, and cuts up `text`. */
void allocation_parse(struct allocation *allocation, char *text);

#endif
