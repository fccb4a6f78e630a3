/* Proves with real steps that the plugin is loaded: Slurm silently ignores a missing one. */
#include <stdio.h>

#include "launcher/slurm/commands.h"
#include "launcher/slurm/probe.h"
#include "launcher/slurm/protocol.h"
#include "launcher/slurm/step.h"
#include "topo/base/array.h"
#include "topo/hostlist.h"

struct check {
    void (*found)(const char *fault, void *data);
    void *data;
    int faults, proven;
    json_t *nodes; /* each node's name, to whether a step has run on it */
};

static void report(struct check *check, const char *host, const char *what, const char *detail)
{
    struct error fault;
    error_format(&fault, "%s: %s%s", host, what, detail);
    check->found(fault.text, check->data);
    check->faults++;
}

static void judge(struct check *check, const struct probe_host *host, const char *complaint)
{
    json_object_set_new(check->nodes, host->name, json_true());
    if (!host->answer)
        report(check, host->name, "coll-topo did not run in a step: ", complaint);
    else if (!host->resources)
        report(check, host->name, "the plugin is not loaded; see plugstack.conf there", "");
    else if (!host->node)
        report(check, host->name, "the probe failed: ", host->fault);
    check->proven += host->resources != NULL;
}

static int start_step(struct child *srun, const char *partition, const char *hostfile, int count,
                      struct error *error)
{
    struct arguments arguments = {0};
    slurm_command(&arguments, NULL, "srun");
    if (partition) {
        arguments_add(&arguments, "--partition=%s", partition);
        arguments_add(&arguments, "--immediate=10");
        arguments_add(&arguments, "--time=2");
    } else {
        arguments_add(&arguments, "--overlap");
    }
    arguments_add(&arguments, "--nodefile=/dev/stdin");
    arguments_add(&arguments, "--nodes=%d", count);
    arguments_add(&arguments, "--ntasks=%d", count);
    arguments_add(&arguments, "--ntasks-per-node=1");
    return probe_start(srun, &arguments, hostfile, NULL, NULL, error);
}

/* Runs one step on those of `names` that are wanted and still untried. A NULL `partition` stands
 * for the allocation that we are in. */
static int try_nodes(struct check *check, const char *partition, const struct hostlist *names,
                     struct error *error)
{
    struct probe_host *hosts = calloc(names->count + 1, sizeof *hosts);
    struct child srun = {0};
    char *hostfile = NULL;
    size_t length;
    int count = 0, answers = 0;
    FILE *out = hosts ? open_memstream(&hostfile, &length) : NULL;
    for (int i = 0; out && i < names->count; i++) {
        if (json_is_false(json_object_get(check->nodes, names->names[i]))) {
            hosts[count++].name = names->names[i];
            fprintf(out, "%s\n", names->names[i]);
        }
    }
    int result = out && fclose(out) == 0 ? 0 : error_no_memory(error);
    if (result == 0 && count)
        result = start_step(&srun, partition, hostfile, count, error);
    if (result == 0 && count)
        probe_collect(&srun, hosts, count, error);
    for (int i = 0; i < count; i++)
        answers += hosts[i].answer != NULL;
    if (result == 0 && count && !answers)
        say("no step ran in %s: %s", partition ? partition : "this job", error->text);
    for (int i = 0; i < count; i++) {
        if (answers)
            judge(check, &hosts[i], error->text);
        probe_host_clear(&hosts[i]);
    }
    child_stop(&srun);
    free(hostfile);
    free(hosts);
    return result;
}

static int try_list(struct check *check, const char *partition, const char *list,
                    struct error *error)
{
    struct hostlist names = {0};
    int result = hostlist_parse(&names, list, error);
    if (result == 0)
        result = try_nodes(check, partition, &names, error);
    hostlist_clear(&names);
    return result;
}

static int try_partitions(struct check *check, struct error *error)
{
    static const char *const options[] = {"--noheader", "--format=%R %t %N", NULL};
    struct child sinfo = {0};
    int result = slurm_ask(&sinfo, NULL, "sinfo", options, error);
    char *rest = sinfo.text, *line;
    while (result == 0 && (line = strsep(&rest, "\n"))) {
        const char *partition = strsep(&line, " "), *state = strsep(&line, " ");
        /* A suffix would mean that the nodes are asleep or do not respond. */
        if (line && (!strcmp(state, "idle") || !strcmp(state, "mix")))
            result = try_list(check, partition, line, error);
    }
    child_stop(&sinfo);
    return result;
}

static int list_wanted(struct check *check, const char *nodes, struct error *error)
{
    static const char *const options[] = {"--noheader", "--format=%N", NULL};
    struct child sinfo = {0};
    struct hostlist names = {0};
    int result = nodes ? 0 : slurm_ask(&sinfo, NULL, "sinfo", options, error);
    if (result == 0)
        result = hostlist_parse(&names, nodes ? nodes : sinfo.text, error);
    for (int i = 0; result == 0 && i < names.count; i++)
        json_object_set_new(check->nodes, names.names[i], json_false());
    hostlist_clear(&names);
    child_stop(&sinfo);
    return result;
}

static int check_this_host(struct check *check, struct error *error)
{
    struct child srun = {0};
    int result = slurm_ask(&srun, NULL, "srun", (const char *const[]){"--help", NULL}, error);
    if (result == 0 && !strstr(srun.text, "--coll-topo"))
        report(check, "this host", "srun has no --coll-topo; see plugstack.conf here", "");
    child_stop(&srun);
    return result;
}

static void name_untried(const struct check *check)
{
    const char *name, **names = calloc(json_object_size(check->nodes) + 1, sizeof *names);
    json_t *tried;
    int count = 0;
    json_object_foreach (check->nodes, name, tried)
        if (names && json_is_false(tried))
            names[count++] = name;
    char *list = count ? hostlist_format(names, count) : NULL;
    if (list)
        say("the plugin is unproven on %s: Slurm lent no CPU there", list);
    free(list);
    free(names);
}

int step_check_plugin(const char *nodes, void (*found)(const char *fault, void *data), void *data,
                      int *proven, struct error *error)
{
    struct check check = {.found = found, .data = data, .nodes = json_object()};
    const char *allocated = getenv("SLURM_JOB_ID") ? getenv("SLURM_JOB_NODELIST") : NULL;
    int result = check.nodes ? check_this_host(&check, error) : error_no_memory(error);
    if (result == 0)
        result = list_wanted(&check, nodes ? nodes : allocated, error);
    if (result == 0)
        result =
            allocated ? try_list(&check, NULL, allocated, error) : try_partitions(&check, error);
    if (result == 0)
        name_untried(&check);
    if (result == 0 && !check.proven && !check.faults)
        result = error_set(error, "no step could be run, so the plugin is proven nowhere");
    json_decref(check.nodes);
    *proven = check.proven;
    return result < 0 ? -1 : check.faults;
}
