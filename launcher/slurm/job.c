#include "launcher/slurm/job.h"

#include <stdio.h>
#include <unistd.h>

#include "topo/base/array.h"
#include "topo/base/cpuset.h"
#include "topo/base/text.h"
#include "topo/hostlist.h"

#define MAX_NODE_ARGUMENT 100000 /* an argument holds 128 KiB */

char *job_identify(const struct slurm *slurm, const char *job)
{
    const char *const options[] = {"--noheader", "--format=%A %U %V %S", "--jobs", job, NULL};
    struct child squeue = {0};
    char *identity = NULL;
    /* The default format follows the time zone, which may differ from step to step. */
    setenv("SLURM_TIME_FORMAT", "%s", 1);
    if (slurm_ask(&squeue, slurm, "squeue", options, NULL) == 0) {
        /* The number of an array's last task also names the whole array. */
        struct lines lines = {squeue.text, 0};
        for (char *line; !identity && (line = lines_next(&lines));)
            if (!strncmp(line, job, strlen(job)) && line[strlen(job)] == ' ')
                identity = strdup(line);
    }
    child_stop(&squeue);
    return identity;
}

/* From "gpu:a100:2(IDX:0-1),nic:1(IDX:0),gpu:l4:1(IDX:3)". NULL without GPUs. */
static json_t *parse_gpus(const char *gres)
{
    char ids[1024] = "";
    size_t used = 0;
    while (gres && *gres && used < sizeof ids) {
        bool gpu = !strncmp(gres, "gpu:", 4) || !strncmp(gres, "gpu(", 4);
        gres += strcspn(gres, "(,");
        size_t length = *gres == '(' ? strcspn(gres, ")") : 0;
        if (gpu && !strncmp(gres, "(IDX:", 5) && gres[5] >= '0' && gres[5] <= '9')
            used += snprintf(ids + used, sizeof ids - used, "%s%.*s", used ? "," : "",
                             (int)length - 5, gres + 5);
        gres += length;
        gres += strspn(gres, "),");
    }
    return used ? json_string(ids) : NULL;
}

static int count_cpus(const char *list)
{
    char *own = strndup(list, strcspn(list, " "));
    hwloc_bitmap_t cpus = own ? cpuset_from_list(own, UINT16_MAX) : NULL;
    int count = cpus ? hwloc_bitmap_weight(cpus) : 0;
    hwloc_bitmap_free(cpus);
    free(own);
    return count;
}

/* `line` follows "Nodes=" in "Nodes=n[1-4] CPU_IDs=0-7 Mem=0 GRES=...". */
static int add_hosts(json_t *hosts, char *line, struct error *error)
{
    struct hostlist names = {0};
    const char *gres = strstr(line, " GRES=");
    json_t *gpus = parse_gpus(gres ? gres + strlen(" GRES=") : NULL);
    int cpus = count_cpus(strstr(line, " CPU_IDs=") + strlen(" CPU_IDs="));
    int result = hostlist_parse(&names, strsep(&line, " "), error);
    for (int i = 0; result == 0 && i < names.count; i++)
        if (json_object_set_new(hosts, names.names[i],
                                json_pack("{s:i, s:O*}", JOB_CPUS, cpus, JOB_GPUS, gpus)) < 0)
            result = error_no_memory(error);
    json_decref(gpus);
    hostlist_clear(&names);
    return result;
}

json_t *job_parse_hosts(char *text, const char *job, struct error *error)
{
    json_t *hosts = json_object();
    struct lines lines = {text, 0};
    bool ours = false;
    int result = 0;
    for (char *line; result == 0 && (line = lines_next(&lines));) {
        if (scan_word(&line, "JobId="))
            ours = !strncmp(line, job, strlen(job)) && line[strlen(job)] == ' ';
        else if (ours && strstr(line, " CPU_IDs=") && scan_word(&line, "Nodes="))
            result = add_hosts(hosts, line, error);
    }
    if (result == 0 && json_object_size(hosts))
        return hosts;
    if (result == 0)
        error_format(error, "scontrol lists no hosts for job %s", job);
    json_decref(hosts);
    return NULL;
}

json_t *job_list_hosts(const struct slurm *slurm, const char *job, struct error *error)
{
    const char *const options[] = {"--details", "show", "job", job, NULL};
    struct child scontrol = {0};
    json_t *hosts = slurm_ask(&scontrol, slurm, "scontrol", options, error) == 0
                        ? job_parse_hosts(scontrol.text, job, error)
                        : NULL;
    child_stop(&scontrol);
    return hosts;
}

/* NULL if it is too long for an argument. */
static char *format_names(json_t *hosts)
{
    const char **names = calloc(json_object_size(hosts) + 1, sizeof *names);
    int count = 0;
    for (void *at = json_object_iter(hosts); names && at; at = json_object_iter_next(hosts, at))
        names[count++] = json_object_iter_key(at);
    char *list = names ? hostlist_format(names, count) : NULL;
    free(names);
    if (!list || strlen(list) <= MAX_NODE_ARGUMENT)
        return list;
    free(list);
    return NULL;
}

int job_ask_about_hosts(struct child *sinfo, const struct slurm *slurm, json_t *hosts,
                        const char *format)
{
    char *list = format_names(hosts);
    const char *const options[] = {"--noheader", "--all", "--Node", format, list ? "--nodes" : NULL,
                                   list,         NULL};
    int result = slurm_ask(sinfo, slurm, "sinfo", options, NULL);
    free(list);
    return result;
}

void job_add_addresses(const struct slurm *slurm, json_t *hosts)
{
    struct child sinfo = {0};
    if (job_ask_about_hosts(&sinfo, slurm, hosts, "--format=%N %o") == 0) {
        struct lines lines = {sinfo.text, 0};
        for (char *line; (line = lines_next(&lines));) {
            json_t *host = json_object_get(hosts, strsep(&line, " "));
            if (host && line && *line && *line != '(')
                json_object_set_new(host, JOB_ADDRESS, json_string(line));
        }
    }
    child_stop(&sinfo);
}

json_t *job_list_live(const struct slurm *slurm)
{
    char user[32];
    snprintf(user, sizeof user, "--user=%u", getuid());
    const char *const options[] = {"--noheader", "--all", "--format=%A", user, NULL};
    struct child squeue = {0};
    json_t *jobs = slurm_ask(&squeue, slurm, "squeue", options, NULL) == 0 ? json_object() : NULL;
    struct lines lines = {squeue.text, 0};
    for (char *line; jobs && (line = lines_next(&lines));)
        json_object_set_new(jobs, line, json_true());
    child_stop(&squeue);
    return jobs;
}
