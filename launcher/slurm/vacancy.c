#include "launcher/slurm/vacancy.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "launcher/slurm/allocation.h"
#include "launcher/slurm/job.h"
#include "topo/base/text.h"

#define HOST_CLAIM "claim" /* the process id of an srun */
#define HELD "is held by another step"

static void mark(json_t *hosts, const char *name, const char *obstacle)
{
    json_object_set_new(json_object_get(hosts, name), HOST_OBSTACLE, json_string(obstacle));
}

/* A node that is being drained still runs its job's steps. */
static void mark_down(const struct slurm *slurm, json_t *hosts)
{
    struct child sinfo = {0};
    if (job_ask_about_hosts(&sinfo, slurm, hosts, "--format=%N %t") == 0) {
        struct lines lines = {sinfo.text, 0};
        for (char *line; (line = lines_next(&lines));) {
            const char *name = strsep(&line, " ");
            if (line &&
                (strchr(line, '*') || !strncmp(line, "down", 4) || !strncmp(line, "fail", 4)))
                mark(hosts, name, "is down, or does not answer");
        }
    }
    child_stop(&sinfo);
}

/* The batch script and salloc's shell are steps too, but have names for numbers. A step on all
 * hosts, such as a monitor, leaves nothing to prefer. */
static void mark_held(const struct slurm *slurm, const char *job, json_t *hosts)
{
    const char *const options[] = {"--noheader", "--steps", "--format=%i %N %j",
                                   "--jobs",     job,       NULL};
    struct child squeue = {0};
    struct lines lines = {
        slurm_ask(&squeue, slurm, "squeue", options, NULL) == 0 ? squeue.text : NULL, 0};
    for (char *line; lines.rest && (line = lines_next(&lines));) {
        const char *number = strchr(strsep(&line, " "), '.'), *list = strsep(&line, " ");
        struct hostlist names = {0};
        if (number && isdigit((unsigned char)number[1]) && line &&
            strcmp(line, REDUCER_STEP) != 0 && strcmp(line, PROBE_STEP) != 0 &&
            hostlist_parse(&names, list, NULL) == 0 &&
            (size_t)names.count < json_object_size(hosts))
            for (int i = 0; i < names.count; i++)
                mark(hosts, names.names[i], HELD);
        hostlist_clear(&names);
    }
    child_stop(&squeue);
}

void vacancy_check(const struct slurm *slurm, const char *job, json_t *hosts)
{
    mark_held(slurm, job, hosts);
    mark_down(slurm, hosts);
}

static bool load(const struct cache *cache, struct allocation *allocation)
{
    char *text = cache_load(cache);
    if (text)
        allocation_parse(allocation, text);
    free(text);
    return allocation->topology;
}

void vacancy_check_claims(const struct cache *cache, json_t *hosts)
{
    struct allocation allocation = {0};
    const char *name;
    json_t *entry;
    load(cache, &allocation);
    json_object_foreach (hosts, name, entry) {
        pid_t srun = (pid_t)json_integer_value(
            json_object_get(allocation_host(&allocation, name), HOST_CLAIM));
        if (srun > 0 && kill(srun, 0) == 0)
            mark(hosts, name, HELD);
    }
    allocation_clear(&allocation);
}

void vacancy_claim(const struct cache *cache, const char *const names[], int count)
{
    struct allocation allocation = {0};
    if (!load(cache, &allocation))
        return;
    for (int i = 0; i < count; i++)
        json_object_set_new(allocation_host(&allocation, names[i]), HOST_CLAIM,
                            json_integer(getppid()));
    char *text = allocation_format(&allocation);
    if (text)
        cache_store(cache, text, NULL);
    free(text);
    allocation_clear(&allocation);
}
