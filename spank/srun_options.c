#include "spank/srun_options.h"

#include <stdio.h>
#include <unistd.h>

#include "spank/helper.h"
#include "spank/internals.h"
#include "topo/base/array.h"

/* srun parts the components of a heterogeneous job at any lone colon, and forgets by now that it
 * was given --het-group. */
static bool command_line_names_components(void)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    char *word = NULL;
    size_t size;
    bool found = false;
    while (file && !found && getdelim(&word, &size, '\0', file) > 0)
        found = !strcmp(word, ":") ||
                (getenv("SLURM_HET_SIZE") && (!strncmp(word, "--het", strlen("--het")) ||
                                              !strncmp(word, "--pac", strlen("--pac"))));
    free(word);
    if (file)
        fclose(file);
    return found;
}

const char *srun_options_obstacle(bool uses_spares)
{
    if (!options_available())
        return "this Slurm release hides its options from the plugin";
    if (command_line_names_components() || (getenv("SLURM_HET_SIZE") && !uses_spares))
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

/* The first part of a distribution is across hosts, where "block" asks only for what the plan does
 * too: consecutive ranks on each. The other parts say how tasks get their CPUs. */
static void describe_distribution(struct arguments *options)
{
    char *distribution = option_value("distribution");
    if (distribution && (!strncmp(distribution, "cyclic", strlen("cyclic")) ||
                         !strncmp(distribution, "plane", strlen("plane"))))
        arguments_add(options, "--keep-order");
    if (distribution && strchr(distribution, ':'))
        arguments_add(options, "--keep-cpus");
    free(distribution);
}

void srun_options_describe(struct arguments *options)
{
    static const char *const passed[] = {
        "chdir",         "mpi",           "threads-per-core", "gres",           "gpus",
        "gpus-per-node", "gpus-per-task", "tres-per-task",    "ntasks-per-gpu", "exclude",
    };
    describe_distribution(options);
    if (option_given("cpu-bind") || option_given("hint"))
        arguments_add(options, "--keep-cpus");
    if (option_given("mem-bind"))
        arguments_add(options, "--keep-memory");
    if (option_given("gpu-bind") || option_given("tres-bind") || option_given("accel-bind") ||
        option_given("ntasks-per-gpu") || asks_for_gpus_per_task())
        arguments_add(options, "--keep-gpus=%s", gpu_hiding_option());
    if (option_given("container"))
        arguments_add(options, "--oci-container");
    if (!option_given("gres") && getenv("SLURM_STEP_GRES"))
        arguments_add(options, "--gres=%s", getenv("SLURM_STEP_GRES"));
    for (size_t i = 0; i < ARRAY_LENGTH(passed); i++)
        helper_pass_option(options, passed[i]);
}
