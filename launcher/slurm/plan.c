/* `step plan`: from a step that Slurm has laid out to its order and its serialized plan. */
#include <stdio.h>

#include "launcher/binding/task.h"
#include "launcher/slurm/commands.h"
#include "launcher/slurm/probe.h"
#include "launcher/slurm/protocol.h"
#include "launcher/slurm/step.h"
#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/hostlist.h"

#define MAX_LAYOUT (64 << 20)

struct step {
    const struct step_request *request;
    struct spec spec;
    struct policy policy;
    struct hostlist names;
    struct probe_host *hosts; /* as in `names` */
    int *first_ranks;
    int *by_rank; /* indexes into `hosts`, in Slurm's rank order */
    struct request_host *planned;
    struct fabric *fabric;
    bool gpus_counted; /* if not, a shape that seems not to fit may be right */
};

static int compare_first_ranks(const void *a, const void *b, void *first_ranks)
{
    return ((int *)first_ranks)[*(const int *)a] - ((int *)first_ranks)[*(const int *)b];
}

static int parse_layout(struct step *step, char *text, struct error *error)
{
    if (hostlist_parse(&step->names, strsep(&text, "\n"), error) < 0)
        return -1;
    int count = step->names.count;
    if (!count || !text)
        return error_set(error, "the step has no hosts");
    step->hosts = calloc(count, sizeof *step->hosts);
    step->first_ranks = calloc(count, sizeof *step->first_ranks);
    step->by_rank = calloc(count, sizeof *step->by_rank);
    step->planned = calloc(count, sizeof *step->planned);
    if (!step->hosts || !step->first_ranks || !step->by_rank || !step->planned)
        return error_no_memory(error);
    for (int i = 0; i < count; i++) {
        step->hosts[i].name = step->names.names[i];
        step->hosts[i].tasks = (int)strtol(text, &text, 10);
        step->first_ranks[i] = (int)strtol(text, &text, 10);
        step->by_rank[i] = i;
        if (step->hosts[i].tasks < 1)
            return error_set(error, "the step has no task on %s", step->hosts[i].name);
    }
    qsort_r(step->by_rank, count, sizeof(int), compare_first_ranks, step->first_ranks);
    return 0;
}

static int read_layout(struct step *step, struct error *error)
{
    char *text = file_read_text("-", MAX_LAYOUT, NULL, error);
    int result = text ? parse_layout(step, text, error) : -1;
    free(text);
    return result;
}

/* What the probe asks Slurm for. If one is refused, the next is tried. */
enum probe_kind {
    PROBE_AS_THE_STEP, /* the same CPUs and GPUs, task by task, so that it sees the same ones */
    PROBE_WHOLE_JOB,
    PROBE_WITHOUT_GPUS,
};

/* Slurm 22.05 refuses --gpus=[TYPE:]N to an overlapping step, but not the same for each node. */
static void add_resource(struct arguments *arguments, const char *option, int hosts)
{
    const char *value =
        strncmp(option, "--gpus=", strlen("--gpus=")) ? "" : strchr(option, '=') + 1;
    const char *number = strrchr(value, ':') ? strrchr(value, ':') + 1 : value;
    long gpus = strchr(value, ',') ? 0 : strtol(number, NULL, 10);
    if (gpus > 0 && gpus % hosts == 0)
        arguments_add(arguments, "--gpus-per-node=%.*s%ld", (int)(number - value), value,
                      gpus / hosts);
    else
        arguments_add(arguments, "%s", option);
}

static int start_probe(const struct step *step, enum probe_kind kind, struct child *srun,
                       struct error *error)
{
    const struct step_request *request = step->request;
    int count = step->names.count, tasks = 0;
    bool faithful = kind == PROBE_AS_THE_STEP, even = true;
    char *hostfile = NULL;
    size_t length;
    for (int i = 0; faithful && i < count; i++)
        even = even && step->hosts[i].tasks == step->hosts[0].tasks;
    FILE *out = open_memstream(&hostfile, &length);
    if (!out)
        return error_no_memory(error);
    for (int i = 0; i < count; i++) {
        /* In a --nodefile, Slurm 26.05 takes any HOST*COUNT for no host at all. */
        fprintf(out, even ? "%s\n" : "%s*%d\n", step->hosts[i].name, step->hosts[i].tasks);
        tasks += faithful ? step->hosts[i].tasks : 1;
    }
    fclose(out);

    struct arguments arguments = {0};
    slurm_command(&arguments, request->slurm, "srun");
    /* With --jobid instead, srun would still apply the defaults in the user's ~/.slurm. */
    setenv("SLURM_JOB_ID", request->job, 1);
    arguments_add(&arguments, "--overlap");
    arguments_add(&arguments, "--ntasks=%d", tasks);
    if (even) {
        arguments_add(&arguments, "--nodefile=/dev/stdin");
        arguments_add(&arguments, "--nodes=%d", count);
        arguments_add(&arguments, "--ntasks-per-node=%d", tasks / count);
    } else {
        arguments_add(&arguments, "--nodelist=/dev/stdin");
        arguments_add(&arguments, "--distribution=arbitrary");
    }
    for (char *const *option = request->operands; faithful && *option; option++)
        add_resource(&arguments, *option, count);
    if (kind == PROBE_WITHOUT_GPUS)
        arguments_add(&arguments, "--gres=none");
    int result = probe_start(srun, &arguments, hostfile, step->policy.node,
                             policy_nic_filter(&step->policy, getenv(NICS_VARIABLE)), error);
    free(hostfile);
    return result;
}

/* A source that cannot be read is left out: the plan then says what it lacks. */
static struct fabric *read_fabric(const struct step *step)
{
    const char *partition = step->request->named_topologies ? step->request->partition : NULL;
    struct fabric *sources[POLICY_MAX_FABRICS + 1];
    struct error error;
    int count = 0;
    for (int i = 0; i <= step->policy.fabric_count; i++) {
        sources[count] = i < step->policy.fabric_count
                             ? fabric_read(step->policy.fabrics[i], &error)
                             : slurm_read_topology(step->request->slurm, partition, &error);
        if (sources[count])
            count++;
        else
            say("%s; going on without that topology", error.text);
    }
    if (count <= 1)
        return count ? sources[0] : NULL;
    struct fabric *merged = fabric_merge((const struct fabric *const *)sources, count, &error);
    if (!merged)
        say("%s; going on without a topology", error.text);
    for (int i = 0; i < count; i++)
        fabric_destroy(sources[i]);
    return merged;
}

static bool is_silent(const struct probe_host *host)
{
    return !host->answer;
}

static bool is_undescribed(const struct probe_host *host)
{
    return host->answer && !host->node;
}

static bool lacks_plugin(const struct probe_host *host)
{
    return host->answer && !host->resources;
}

static bool lacks_adapter(const struct probe_host *host)
{
    return host->answer && !host->has_adapter;
}

/* The hosts that something is true of. */
struct finding {
    int count;
    const struct probe_host *first;
    char names[300];
};

static struct finding find_hosts(const struct step *step, bool (*test)(const struct probe_host *))
{
    struct finding found = {0};
    for (int i = 0; i < step->names.count; i++)
        if (test(&step->hosts[i]) && found.count++ == 0)
            found.first = &step->hosts[i];
    if (found.count)
        snprintf(found.names, sizeof found.names, found.count > 1 ? "%s and %d more" : "%s",
                 found.first->name, found.count - 1);
    return found;
}

/* Probes the hosts, and reads the fabric meanwhile. */
static void discover(struct step *step)
{
    struct child srun = {0};
    struct error error;
    int count = step->names.count;
    enum probe_kind kind = step->request->operands[0] ? PROBE_AS_THE_STEP : PROBE_WHOLE_JOB;
    int64_t deadline = clock_now() + probe_time_limit();
    int result = start_probe(step, kind, &srun, &error);
    step->fabric = read_fabric(step);
    while (result == 0 && (result = probe_collect(&srun, step->hosts, count, &error)) < 0 &&
           find_hosts(step, is_silent).count == count && kind < PROBE_WITHOUT_GPUS &&
           clock_now() < deadline)
        result = start_probe(step, ++kind, &srun, &error);
    child_stop(&srun);
    step->gpus_counted =
        result == 0 && kind != PROBE_WITHOUT_GPUS && !find_hosts(step, is_undescribed).count;

    if (result == 0 && kind == PROBE_WITHOUT_GPUS)
        say("Slurm lent the probe no GPUs, so tasks are not bound; --gpus-per-node avoids this");
    struct finding found = find_hosts(step, is_silent);
    if (result < 0)
        say("cannot probe %s (%s), so tasks there are not bound, and nothing is injected",
            found.names, error.text);
    found = find_hosts(step, is_undescribed);
    if (found.count)
        say("cannot probe %s (%s), so tasks there are not bound", found.names, found.first->fault);
}

/* Frameworks look for rank 0 on the first host of the node list, where Slurm need not put it. */
static void put_first_host_first(struct step *step)
{
    int at = 0;
    while (step->by_rank[at] != 0)
        at++;
    memmove(step->by_rank + 1, step->by_rank, at * sizeof(int));
    step->by_rank[0] = 0;
}

static struct plan *make_plan(struct step *step, enum plan_failure *failure, struct error *error)
{
    const struct step_request *request = step->request;
    for (int i = 0; i < step->names.count; i++) {
        const struct probe_host *host = &step->hosts[step->by_rank[i]];
        step->planned[i] = (struct request_host){
            .name = host->name,
            .tasks = host->tasks,
            .node = host->node,
            .resources = host->resources,
            .granted_gpus = resources_count_gpus(host->resources),
        };
    }
    struct plan_request wanted = {
        .hosts = step->planned,
        .host_count = step->names.count,
        .fabric = step->fabric,
        .spec = &step->spec,
        .policy = &step->policy,
        .by_default = !request->spec,
        .shape_inherited = request->inherited || !step->gpus_counted,
        .keep_order = request->keep_order != NULL,
        .keep_cpus = request->keep_cpus != NULL,
        .keep_memory = request->keep_memory != NULL,
        .keep_gpus = request->keep_gpus != NULL,
    };
    if (request->spec && request->keep_gpus && *request->keep_gpus)
        wanted.gpu_hiding_option = request->keep_gpus;
    struct plan *plan = plan_create(&wanted, failure, error);
    if (plan && plan->may_order && step->by_rank[0] != 0) {
        plan_destroy(plan);
        put_first_host_first(step);
        return make_plan(step, failure, error);
    }
    return plan;
}

static bool is_loaded_everywhere(const struct step *step)
{
    struct finding found = find_hosts(step, lacks_plugin);
    if (found.count)
        say("the plugin is not loaded on %s, so tasks there get no plan, and nothing is injected; "
            "see coll-topo check",
            found.names);
    return !found.count && !find_hosts(step, is_silent).count;
}

/* Ranks with the adapter would wait for ever for one without it, so it is all or none. */
static bool can_inject(const struct step *step)
{
    struct finding found = find_hosts(step, lacks_adapter);
    bool never_installed = found.count == step->names.count && step->spec.inject != CHOICE_YES;
    if (found.count && !never_installed)
        say("%s is missing on %s, so nothing is injected", INSTALLED_ADAPTER, found.names);
    else if (!found.count && step->request->oci_container)
        say("nothing is injected into a --container");
    return !found.count && !step->request->oci_container;
}

static void reply_order(const struct step *step, const struct plan *plan)
{
    bool changed = false;
    for (int i = 1; i < plan->host_count; i++)
        changed = changed || step->first_ranks[step->by_rank[plan->order[i]]] <
                                 step->first_ranks[step->by_rank[plan->order[i - 1]]];
    if (!changed)
        return;
    printf(REPLY_ORDER "=");
    for (int i = 0; i < plan->host_count; i++)
        printf("%d ", step->by_rank[plan->order[i]]);
    putchar('\0');
}

/* A node's name in Slurm need not be a host name. */
static const char *address_of(const struct probe_host *host)
{
    size_t length = strlen(host->name);
    if (host->hostname && !strncmp(host->hostname, host->name, length) &&
        (host->hostname[length] == '\0' || host->hostname[length] == '.'))
        return host->name;
    return host->hostname;
}

static int reply_plan(const struct step *step, const struct plan *plan, struct error *error)
{
    struct serialize_options options = {.master_address =
                                            address_of(&step->hosts[step->by_rank[0]])};
    char *serialized = plan_serialize(plan, &options, error);
    if (!serialized)
        return -1;
    if (step->request->keep_order && step->request->spec && plan->host_count > 1 &&
        step->spec.order != CHOICE_NO)
        say("ranks keep the order that your --distribution or host file gives them");
    for (int i = 0; i < plan->warning_count; i++)
        say("%s", plan->warnings[i].text);
    if (step->spec.explain)
        plan_explain(plan, stderr);
    bool loaded = is_loaded_everywhere(step);
    if (loaded)
        step_reply(REPLY_LOADED, "yes");
    if (loaded && plan->inject && can_inject(step))
        step_reply(REPLY_INJECT, "yes");
    reply_order(step, plan);
    step_reply(REPLY_PLAN, "%s", serialized);
    free(serialized);
    return 0;
}

static int plan_and_reply(struct step *step, struct error *error)
{
    enum plan_failure failure = PLAN_BROKEN;
    if (read_layout(step, error) < 0)
        return -1;
    discover(step);
    struct plan *plan = make_plan(step, &failure, error);
    if (!plan && failure != PLAN_BROKEN) {
        step_reply(REPLY_REFUSE, "%s", error->text);
        return 0;
    }
    int result = plan ? reply_plan(step, plan, error) : -1;
    plan_destroy(plan);
    return result;
}

int step_plan(const struct step_request *request, struct error *error)
{
    struct step step = {.request = request};
    int result = 0;
    if (!request->job)
        return error_set(error, "the request is incomplete");
    if (step_engages(request, true, &step.spec, &step.policy))
        result = plan_and_reply(&step, error);
    for (int i = 0; step.hosts && i < step.names.count; i++)
        probe_host_clear(&step.hosts[i]);
    free(step.hosts);
    free(step.first_ranks);
    free(step.by_rank);
    free(step.planned);
    fabric_destroy(step.fabric);
    hostlist_clear(&step.names);
    policy_clear(&step.policy);
    return result;
}
