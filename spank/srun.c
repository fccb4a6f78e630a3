/* srun allocates and creates the step as it always does. Just before it launches the tasks, the
 * step is planned and its ranks are renumbered, so all else is plain srun's doing. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "spank/helper.h"
#include "spank/internals.h"
#include "spank/layout.h"
#include "topo/base/array.h"

#define PLANNING_TIME_LIMIT (60 * SECOND) /* beyond the probe's */
#define RENDEZVOUS_TIME_LIMIT (10 * SECOND)
#define PLAN_PIECE 100000 /* a variable holds 128 KiB */

/* Read before srun rewrites its options and its environment for the step. */
static struct {
    bool wanted, owns_job, may_use_pmix;
    struct arguments choices;   /* the user's own, for the planner */
    struct arguments resources; /* options by which the probe gets the step's CPUs and GPUs */
} step;

static struct child rendezvous;

static void stand_aside(const struct settings *settings, const char *reason)
{
    if (settings->spec && !settings->opted_out)
        say("%s, so ranks keep Slurm's order", reason);
}

/* srun parts the components of a heterogeneous job at any lone colon. */
static bool command_line_has_colon(void)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    size_t size;
    bool found = false;
    while (file && !found && getdelim(&word, &size, '\0', file) > 0)
        found = !strcmp(word, ":");
    free(word);
    if (file)
        fclose(file);
    return found;
}

static const char *unsupported_form(void)
{
    if (!options_available())
        return "this Slurm release hides its options from the plugin";
    if (command_line_has_colon() || option_given("het-group") || getenv("SLURM_HET_SIZE"))
        return "heterogeneous jobs are not planned";
    if (option_given("pty"))
        return "steps with --pty are not planned";
    if (option_given("no-allocate"))
        return "steps with --no-allocate are not planned";
    if (option_given("async"))
        return "steps with --async are not planned";
    if (option_given("clusters") && !option_given("jobid"))
        return "jobs for another cluster are not planned";
    if (option_given("uid") || geteuid() != getuid())
        return "steps for another user are not planned";
    return NULL;
}

static bool asks_for_gpus_per_task(void)
{
    char *tres = option_value("tres-per-task");
    bool found = option_given("gpus-per-task") || (tres && strstr(tres, "gpu"));
    free(tres);
    return found;
}

/* The option that gives each task only GPUs of its own, or "". */
static const char *gpu_hiding_option(void)
{
    char *binding = option_value("gpu-bind");
    const char *option = asks_for_gpus_per_task()         ? "--gpus-per-task"
                         : option_given("ntasks-per-gpu") ? "--ntasks-per-gpu"
                         : binding                        ? "--gpu-bind"
                                                          : "";
    bool unbound = binding && strstr(binding, "none");
    free(binding);
    return unbound ? "" : option;
}

static void note_choices(struct arguments *choices)
{
    if (option_given("distribution"))
        arguments_add(choices, "--keep-order");
    if (option_given("cpu-bind") || option_given("hint"))
        arguments_add(choices, "--keep-cpus");
    if (option_given("mem-bind"))
        arguments_add(choices, "--keep-memory");
    if (option_given("gpu-bind") || option_given("tres-bind") || option_given("accel-bind") ||
        option_given("ntasks-per-gpu") || asks_for_gpus_per_task())
        arguments_add(choices, "--keep-gpus=%s", gpu_hiding_option());
    if (option_given("container"))
        arguments_add(choices, "--oci-container");
}

static void note_resources(struct arguments *resources)
{
    static const char *const names[] = {
        "cpus-per-task", "cpus-per-gpu",    "threads-per-core", "gpus",
        "gpus-per-node", "gpus-per-socket", "gpus-per-task",    "gres",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        helper_pass_option(resources, names[i]);
    /* Slurm repeats those two in --tres-per-task, and then refuses to be given both. */
    if (!option_given("cpus-per-task") && !option_given("gpus-per-task"))
        helper_pass_option(resources, "tres-per-task");
    if (asks_for_gpus_per_task())
        arguments_add(resources, "--gpu-bind=none");
    if ((option_given("exact") || option_given("exclusive")) && !option_given("whole"))
        arguments_add(resources, "--exact");
    if (resources->count && option_given("overcommit"))
        arguments_add(resources, "--overcommit");
}

void srun_read_options(const struct settings *settings)
{
    static bool seen_a_component;
    /* The shell of salloc and the daemons of mpirun are steps, but not ranks. */
    if ((!settings->spec && !settings->policy) || option_given("interactive") ||
        option_given("external-launcher"))
        return;
    step.owns_job = !option_given("jobid");
    if (step.owns_job)
        allocator_limit_request(settings);
    if (seen_a_component || (settings->opted_out && !settings->policy))
        return;
    seen_a_component = true;
    const char *reason = unsupported_form();
    if (reason) {
        stand_aside(settings, reason);
        return;
    }
    note_choices(&step.choices);
    note_resources(&step.resources);
    char *mpi = option_value("mpi");
    step.may_use_pmix = !mpi || !strncmp(mpi, "pmix", strlen("pmix"));
    free(mpi);
    step.wanted = true;
}

/* mpirun starts its own host's ranks without srun, so they could not follow the others. */
static bool starts_mpirun_daemons(spank_t spank)
{
    static const char *const daemons[] = {"orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy",
                                          "pmi_proxy"};
    int argc = 0;
    char **argv;
    spank_get_item(spank, S_JOB_ARGV, &argc, &argv);
    for (size_t i = 0; argc > 0 && i < ARRAY_LENGTH(daemons); i++)
        if (!strcmp(basename(argv[0]), daemons[i]))
            return true;
    return false;
}

static void note_interrupt(int signal)
{
    child_interrupted = signal;
}

/* srun drops these signals until it has launched the tasks, so we take them while we wait. */
static int ask_interruptibly(struct child *helper, const struct child_setup *setup,
                             struct error *error)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction ours = {.sa_handler = note_interrupt}, theirs[ARRAY_LENGTH(signals)];
    sigset_t set, mask;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++) {
        sigaction(signals[i], &ours, &theirs[i]);
        sigaddset(&set, signals[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &set, &mask);
    int result = helper_ask(helper, setup, 2 * probe_time_limit() + PLANNING_TIME_LIMIT, error);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        sigaction(signals[i], &theirs[i], NULL);
    return result;
}

static int ask_for_plan(struct child *helper, spank_t spank, const struct settings *settings,
                        const slurm_step_layout_t *layout, struct error *error)
{
    struct arguments request = {0};
    uint32_t job_id = 0;
    spank_get_item(spank, S_JOB_ID, &job_id);
    helper_request(&request, "plan", settings);
    arguments_add(&request, "--job=%u", job_id);
    if (getenv("SLURM_JOB_PARTITION"))
        arguments_add(&request, "--partition=%s", getenv("SLURM_JOB_PARTITION"));
    if (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 5, 0))
        arguments_add(&request, "--named-topologies");
    if ((layout->task_dist & SLURM_DIST_NODEMASK) == SLURM_DIST_ARBITRARY)
        arguments_add(&request, "--keep-order");
    for (int i = 0; i < step.choices.count; i++)
        arguments_add(&request, "%s", step.choices.items[i]);
    arguments_add(&request, "--");
    for (int i = 0; i < step.resources.count; i++)
        arguments_add(&request, "%s", step.resources.items[i]);

    char *input = layout_describe(layout);
    struct child_setup setup = {.arguments = &request, .input = input};
    int result = input ? ask_interruptibly(helper, &setup, error) : error_no_memory(error);
    free(input);
    arguments_clear(&request);
    return result;
}

static void carry_plan(const char *serialized)
{
    static char piece[PLAN_PIECE + 1];
    char name[64];
    for (size_t at = 0, length = strlen(serialized); at < length; at += PLAN_PIECE) {
        snprintf(name, sizeof name, CARRIED_PLAN, (int)(at / PLAN_PIECE));
        snprintf(piece, sizeof piece, "%.*s", PLAN_PIECE, serialized + at);
        setenv(name, piece, 1);
    }
}

static int carry_rendezvous(char *lines, struct error *error)
{
    for (char *value; (value = strsep(&lines, "\n"));) {
        const char *name = strsep(&value, "=");
        if (value && !strcmp(name, "COLL_TOPO_RENDEZVOUS"))
            setenv(CARRIED_RENDEZVOUS, value, 1);
        else if (value && !strcmp(name, "COLL_TOPO_SECRET"))
            setenv(CARRIED_SECRET, value, 1);
    }
    return getenv(CARRIED_SECRET) ? 0 : error_set(error, "it did not start");
}

static void start_rendezvous(uint32_t ranks)
{
    struct arguments arguments = {0};
    struct child_setup setup = {.arguments = &arguments, .until_stopped = true};
    struct error error;
    arguments_add(&arguments, "%s", INSTALLED_COMMAND);
    arguments_add(&arguments, "rendezvous");
    arguments_add(&arguments, "--ranks=%u", ranks);
    if (child_start(&rendezvous, &setup, &error) < 0 ||
        child_collect(&rendezvous, RENDEZVOUS_TIME_LIMIT, &error) < 0 ||
        carry_rendezvous(rendezvous.text, &error) < 0) {
        say("no rendezvous for programs that link libcolltopo: %s", error.text);
        child_stop(&rendezvous);
    }
    arguments_clear(&arguments);
}

static int apply_plan(const struct child *helper, slurm_step_layout_t *layout, struct error *error)
{
    const char *serialized = helper_reply(helper, REPLY_PLAN, NULL);
    const char *order = helper_reply(helper, REPLY_ORDER, NULL);
    char *pmi_mapping = NULL;
    if (!serialized)
        return 0;
    if (order && layout_reorder(layout, order, step.may_use_pmix, &pmi_mapping, error) < 0)
        return -1;
    if (pmi_mapping && helper_reply(helper, REPLY_LOADED, NULL))
        setenv(CARRIED_PMI_MAPPING, pmi_mapping, 1);
    free(pmi_mapping);
    if (helper_reply(helper, REPLY_INJECT, NULL))
        setenv(CARRIED_INJECT, "1", 1);
    else
        unsetenv(CARRIED_INJECT);
    carry_plan(serialized);
    start_rendezvous(layout->task_cnt);
    return 0;
}

/* srun ignores the failure of an optional plugin, so we must end the launch ourselves. */
static void abandon_launch(spank_t spank, const char *reason, int status)
{
    say("%s", reason);
    if (step.owns_job)
        exit(status); /* srun's watcher then ends the job */

    /* A step that is never launched keeps its CPUs until the job ends. So this one is launched,
     * but its tasks exit before they start, and its output files keep what they hold. */
    char text[16], **argv;
    int argc = 0;
    snprintf(text, sizeof text, "%d", status);
    setenv(CARRIED_FAILURE, text, 1);
    option_set("open-mode", "append");
    /* Nor can a node without the plugin run the command. */
    if (spank_get_item(spank, S_JOB_ARGV, &argc, &argv) == ESPANK_SUCCESS && argc && *argv[0])
        memcpy(argv[0], "/", sizeof "/");
}

void srun_plan_step(spank_t spank, const struct settings *settings)
{
    if (!step.wanted || starts_mpirun_daemons(spank))
        return;
    slurm_step_layout_t *layout = step_layout_find(spank);
    if (!layout) {
        stand_aside(settings, "this Slurm release hides the step's layout from the plugin");
        return;
    }
    struct child helper = {0};
    struct error error;
    int result = ask_for_plan(&helper, spank, settings, layout, &error);
    const char *refusal = result == 0 ? helper_reply(&helper, REPLY_REFUSE, NULL) : NULL;
    if (child_interrupted)
        abandon_launch(spank, "interrupted before any task started", 128 + child_interrupted);
    else if (refusal)
        abandon_launch(spank, refusal, EXIT_FAILURE);
    else if (result < 0 || apply_plan(&helper, layout, &error) < 0)
        stand_aside(settings, error.text);
    child_stop(&helper);
}

void srun_finish(void)
{
    child_stop(&rendezvous);
    arguments_clear(&step.choices);
    arguments_clear(&step.resources);
}
