/* `step plan`: from a step that Slurm has laid out to its order and its serialized plan. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "launcher/binding/task.h"
#include "launcher/output/output.h"
#include "launcher/planner.h"
#include "launcher/slurm/discovery.h"
#include "launcher/slurm/frameworks.h"
#include "launcher/slurm/protocol.h"
#include "launcher/slurm/spares.h"
#include "launcher/slurm/step_gpus.h"
#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/base/recording.h"

#define MAX_LAYOUT (64 << 20)

struct step {
    const struct step_request *request;
    struct spec spec;
    struct policy policy;
    bool flagged; /* if not, the site's default engaged us */
    struct hostlist names;
    struct host *hosts; /* as in `names` */
    int *gpus;          /* the step's on each */
    bool gpus_counted;  /* if not, a shape that seems not to fit may be right */
    int *by_rank;       /* indexes into `hosts`, in Slurm's rank order */
    struct frameworks frameworks;
    struct allocation allocation;
    struct request_host *planned;
    struct fabric *fabric;
    struct matrix traffic;
};

static int compare_first_ranks(const void *a, const void *b, void *data)
{
    const struct host *hosts = data;
    return hosts[*(const int *)a].first_rank - hosts[*(const int *)b].first_rank;
}

/* Moves `text` on to the command. */
static int parse_layout(struct step *step, char **text, struct error *error)
{
    if (hostlist_parse(&step->names, strsep(text, "\n"), error) < 0)
        return -1;
    int count = step->names.count;
    if (!count || !*text)
        return error_set(error, "the step has no hosts");
    step->hosts = calloc(count, sizeof *step->hosts);
    step->gpus = calloc(count, sizeof *step->gpus);
    step->by_rank = calloc(count, sizeof *step->by_rank);
    step->planned = calloc(count, sizeof *step->planned);
    if (!step->hosts || !step->gpus || !step->by_rank || !step->planned)
        return error_no_memory(error);
    for (int i = 0; i < count; i++) {
        step->hosts[i].name = step->names.names[i];
        step->hosts[i].tasks = (int)strtol(*text, text, 10);
        step->hosts[i].first_rank = (int)strtol(*text, text, 10);
        step->by_rank[i] = i;
        if (step->hosts[i].tasks < 1)
            return error_set(error, "the step has no task on %s", step->hosts[i].name);
    }
    *text += **text == '\n';
    qsort_r(step->by_rank, count, sizeof(int), compare_first_ranks, step->hosts);
    return 0;
}

/* Slurm puts the options of plugins into srun's environment. */
static bool uses_pyxis(void)
{
    return getenv("_SLURM_SPANK_OPTION_pyxis_container_image") ||
           getenv("_SLURM_SPANK_OPTION_pyxis_container_name") || getenv("PYXIS_CONTAINER_IMAGE");
}

static int find_frameworks(struct step *step, const char *command, struct error *error)
{
    const struct step_request *request = step->request;
    /* mpirun numbers and binds its ranks itself, and they may be in any container. */
    if (request->mpirun) {
        step->frameworks = (struct frameworks){.keep_order = true, .apptainer = APPTAINER_NAMED};
        return 0;
    }
    struct program program;
    struct step_outline outline = {
        .hosts = step->names.count,
        .last_host = step->names.names[step->names.count - 1],
        .flagged = step->flagged,
        .names_mpi = request->mpi && strcmp(request->mpi, "none") != 0,
        .in_container = request->oci_container || uses_pyxis(),
    };
    for (int i = 0; i < step->names.count; i++)
        outline.tasks += step->hosts[i].tasks;
    int result = program_read(&program, request->chdir, command) < 0 ? error_no_memory(error) : 0;
    if (result == 0)
        step->frameworks = frameworks_find(&program, &outline);
    program_clear(&program);
    return result;
}

static int read_request(struct step *step, struct error *error)
{
    char *text = file_read_text("-", MAX_LAYOUT, NULL, error), *rest = text;
    int result =
        text && parse_layout(step, &rest, error) == 0 ? find_frameworks(step, rest, error) : -1;
    free(text);
    return result;
}

static bool is_silent(const struct host *host)
{
    return !host->answered;
}

static bool is_undescribed(const struct host *host)
{
    return host->answered && !host->node;
}

static bool lacks_plugin(const struct host *host)
{
    return host->answered && !host->has_plugin;
}

static bool lacks_adapter(const struct host *host)
{
    return host->answered && !host->has_adapter;
}

/* The hosts that something is true of. */
struct finding {
    int count;
    const struct host *first;
    char names[300];
};

static struct finding find_hosts(const struct step *step, bool (*test)(const struct host *))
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

static void read_hosts(struct step *step)
{
    const struct policy *policy = &step->policy;
    struct error error;
    struct node *override = NULL;
    if (policy->node_facts && policy->node &&
        !(override = node_read_override(policy->node, &error)))
        step_say(step->request, "%s; going on without that override", error.text);
    for (int i = 0; i < step->names.count; i++)
        host_read(&step->hosts[i], allocation_host(&step->allocation, step->hosts[i].name),
                  override, policy_nic_filter(policy, getenv(NICS_VARIABLE)));
    node_destroy(override);
}

static void discover(struct step *step)
{
    const struct step_request *request = step->request;
    /* Most jobs of a site have one host, and there only GPUs and injection depend on the facts. */
    bool needs_facts = step->flagged || step->names.count > 1 || step->policy.inject == CHOICE_YES;
    discovery_run(&step->allocation, request, &step->policy, &step->names, needs_facts);
    step->fabric = discovery_fabric(&step->allocation, request, &step->policy);
    read_hosts(step);
    step->gpus_counted = step_gpus_count(request, step->hosts, step->names.count, step->gpus);

    struct finding found = find_hosts(step, is_silent);
    if (found.count)
        step_say(request,
                 "cannot probe %s (%s), so tasks there are not bound, and nothing is injected",
                 found.names, found.first->fault);
    found = find_hosts(step, is_undescribed);
    if (found.count)
        step_say(request, "cannot probe %s (%s), so tasks there are not bound", found.names,
                 found.first->fault);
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

/* Beyond the limit, MPI would fail to start, or not know which ranks can share memory. */
static void limit_runs(const struct step *step, struct plan_request *wanted)
{
    const char *mpi = step->request->mpi ? step->request->mpi : step->request->default_mpi;
    int most_tasks = 0;
    for (int i = 0; i < step->names.count; i++)
        most_tasks = MAX(most_tasks, step->hosts[i].tasks);
    int length = snprintf(NULL, 0, ",(%d,1,%d)", step->names.count - 1, most_tasks);
    if (mpi && strstr(mpi, "pmi2")) {
        wanted->most_runs = (MAX_PMI_MAPPING - (int)strlen("(vector)")) / length;
        wanted->runs_reason = "PMI2 cannot describe so many that are not; give --mpi=pmix";
    } else if (!step->request->mpi || strstr(mpi, "pmix")) {
        wanted->most_runs = MAX_PMIX_MAPPING / length;
        wanted->runs_reason =
            "PMIx cannot describe so many that are not; without MPI, give --mpi=none";
    }
}

static struct plan *make_plan(struct step *step, enum plan_failure *failure, struct error *error)
{
    const struct step_request *request = step->request;
    for (int i = 0; i < step->names.count; i++) {
        const struct host *host = &step->hosts[step->by_rank[i]];
        int gpus = step->gpus[step->by_rank[i]];
        if (host->node && !gpus)
            node_keep_gpus(host->node, 0);
        step->planned[i] = (struct request_host){
            .name = host->name,
            .tasks = host->tasks,
            .node = host->node,
            .gpu_ids = host->has_gpu_ids ? host->gpu_ids : NULL,
            .granted_gpus = gpus,
        };
    }
    struct plan_request wanted = {
        .hosts = step->planned,
        .host_count = step->names.count,
        .fabric = step->fabric,
        .spec = &step->spec,
        .policy = &step->policy,
        .traffic = step->traffic.count ? &step->traffic : NULL,
        .by_default = !step->flagged,
        .shape_inherited = request->inherited || !step->gpus_counted,
        .order_needs_env = step->frameworks.sorts_addresses,
        .keep_order = request->keep_order || step->frameworks.keep_order,
        .keep_cpus = request->keep_cpus != NULL,
        .keep_memory = request->keep_memory != NULL,
        .keep_gpus = request->keep_gpus != NULL,
    };
    if (request->spec && request->keep_gpus && *request->keep_gpus)
        wanted.gpu_hiding_option = request->keep_gpus;
    limit_runs(step, &wanted);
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
        step_say(
            step->request,
            "the plugin is not loaded on %s, so tasks there get no plan, and nothing is injected; "
            "see coll-topo check",
            found.names);
    return !found.count && !find_hosts(step, is_silent).count;
}

/* Inside an allocation, mpirun may start its own host's ranks without a daemon. */
static bool reaches_all_ranks(const struct step *step)
{
    const char *here = getenv("SLURMD_NODENAME");
    bool reaches = !step->request->mpirun || !here;
    for (int i = 0; i < step->names.count && !reaches; i++)
        reaches = strcmp(step->names.names[i], here) == 0;
    if (!reaches)
        step_say(step->request, "mpirun starts no daemon on %s, so nothing is injected", here);
    return reaches;
}

/* Ranks with the adapter would wait for ever for one without it, so it is all or none. */
static bool can_inject(const struct step *step)
{
    struct finding found = find_hosts(step, lacks_adapter);
    bool never_installed = found.count == step->names.count && step->spec.inject != CHOICE_YES;
    if (found.count && !never_installed)
        step_say(step->request, "%s is missing on %s, so nothing is injected", INSTALLED_ADAPTER,
                 found.names);
    if (found.count)
        return false;
    /* Only a test inside the image can tell whether its libc would load the adapter. */
    const char *obstacle = step->request->oci_container ? "a --container"
                           : strstr(step->frameworks.apptainer, APPTAINER_LITERAL)
                               ? "a container with --no-eval or --compat"
                               : NULL;
    if (obstacle)
        step_say(step->request, "nothing is injected into %s", obstacle);
    return !obstacle;
}

static void reply_order(const struct step *step, const struct plan *plan)
{
    bool changed = plan->run_count > plan->host_count;
    for (int i = 1; i < plan->host_count; i++)
        changed = changed || step->hosts[step->by_rank[plan->order[i]]].first_rank <
                                 step->hosts[step->by_rank[plan->order[i - 1]]].first_rank;
    if (!changed)
        return;
    printf(REPLY_ORDER "=");
    for (int i = 0; i < plan->run_count; i++)
        printf("%d %d ", step->by_rank[plan->runs[i].host], plan->runs[i].count);
    putchar('\0');
}

/* For a SPEC that names none. A variable that an enclosing step has left comes with a layout. */
static const char *default_report(const struct policy *policy)
{
    const char *path = getenv(REPORT_VARIABLE);
    if (!path || !*path || getenv(LAYOUT_VARIABLE))
        return policy->report;
    bool is_locked =
        policy->locked & LOCK_ENVIRONMENT && json_object_get(policy->environment, REPORT_VARIABLE);
    return is_locked || strcmp(path, "-") == 0 ? NULL : path;
}

/* A path such as /dev/stdout means something else beside srun, so the ranks write it. */
static void reply_report(const struct step *step, const struct plan *plan,
                         const struct serialize_options *options)
{
    json_t *pattern = plan_report_pattern(plan, options);
    const char *path = json_string_value(pattern);
    char *file = path ? report_path_expand(path, NULL, NULL) : NULL;
    if (file && !file_is_descriptor(file)) {
        step_reply(REPLY_REPORT, "%s", path);
        if (step->policy.metrics)
            step_reply(REPLY_METRICS, "%s", step->policy.metrics);
    }
    free(file);
    json_decref(pattern);
}

static void say_why_order_is_kept(const struct step *step)
{
    if (step->spec.order == CHOICE_NO)
        return;
    if (step->request->keep_order && step->names.count > 1 && !step->request->mpirun)
        step_say(step->request,
                 "ranks keep the order that your --distribution or host file gives them");
    else if (step->frameworks.reason)
        step_say(step->request, "%s, so ranks keep Slurm's order", step->frameworks.reason);
}

static int reply_plan(const struct step *step, const struct plan *plan, struct error *error)
{
    const char *threads = step->request->threads_per_core;
    struct serialize_options options = {
        .master_address = step->hosts[step->by_rank[0]].address,
        .site_report = default_report(&step->policy),
        .variables = step->frameworks.variables,
        .threads_per_core = threads ? (int)strtol(threads, NULL, 10) : 0,
    };
    char *serialized = plan_serialize(plan, &options, error);
    if (!serialized)
        return -1;
    say_why_order_is_kept(step);
    for (int i = 0; i < plan->warning_count; i++)
        step_say(step->request, "%s", plan->warnings[i].text);
    if (step->spec.explain)
        plan_explain(plan, stderr);
    bool loaded = is_loaded_everywhere(step);
    if (loaded)
        step_reply(REPLY_LOADED, "yes");
    if (loaded && plan->inject && reaches_all_ranks(step) && can_inject(step))
        step_reply(REPLY_INJECT, "yes");
    if (loaded && step->flagged && step->spec.spares == SPARES_REDUCE)
        spares_reply(step->request, plan, &step->allocation);
    reply_report(step, plan, &options);
    step_reply_apptainer(step->frameworks.apptainer);
    reply_order(step, plan);
    step_reply(REPLY_PLAN, "%s", serialized);
    free(serialized);
    return 0;
}

/* Returns false if the launch must fail. With like=FILE,report=FILE each run learns from the last,
 * and the first has nothing to learn from. */
static bool read_traffic(struct step *step, struct error *error)
{
    const char *path = step->spec.like;
    if (!*path || !step->flagged)
        return true;
    if (!strcmp(path, step->spec.report) && access(path, F_OK) < 0 && errno == ENOENT) {
        step_say(step->request, "%.300s is yet to be written, so this run is placed as one ring",
                 path);
        return true;
    }
    if (step->request->read_traffic(&step->traffic, path, error) == 0)
        return true;
    matrix_clear(&step->traffic);
    if (step->request->inherited)
        step_say(step->request, "%s; going on without like=", error->text);
    return step->request->inherited != NULL;
}

static int plan_and_reply(struct step *step, struct error *error)
{
    enum plan_failure failure = PLAN_BROKEN;
    step->flagged = step->request->spec && !step->spec.off;
    if (read_request(step, error) < 0)
        return -1;
    if (!read_traffic(step, error)) {
        step_reply(REPLY_REFUSE, "%s", error->text);
        return 0;
    }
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
        node_destroy(step.hosts[i].node);
    free(step.hosts);
    free(step.gpus);
    free(step.by_rank);
    free(step.planned);
    fabric_destroy(step.fabric);
    matrix_clear(&step.traffic);
    allocation_clear(&step.allocation);
    hostlist_clear(&step.names);
    policy_clear(&step.policy);
    return result;
}
