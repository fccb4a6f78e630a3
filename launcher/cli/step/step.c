#include "launcher/cli/step/step.h"

#include <getopt.h>
#include <stdarg.h>
#include <unistd.h>

#include "launcher/cli/cli.h"
#include "launcher/cli/step/probe.h"
#include "launcher/cli/step/protocol.h"
#include "launcher/cli/step/slurm.h"
#include "launcher/task/task.h"
#include "topo/base/array.h"
#include "topo/base/file.h"

#define MAX_HANDOUT (256 << 20)

void step_reply(const char *key, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    printf("%s=", key);
    vprintf(format, values);
    putchar('\0');
    va_end(values);
}

bool step_engages(const struct step_request *request, bool speak, struct spec *spec,
                  struct policy *policy)
{
    struct error error;
    bool flagged = request->spec != NULL;
    *policy = (struct policy){0};
    if (spec_parse(spec, request->spec, &error) < 0)
        return false;
    speak = speak && flagged && !spec->off;
    if (policy_load(policy, request->policy, request->partition, &error) < 0 && speak)
        say("%s; going on without the site's policy", error.text);
    bool engaged = policy_engages(policy, spec, flagged);
    if (!engaged && speak)
        say("the site's policy turns --coll-topo off here, so ranks keep Slurm's order");
    return engaged;
}

static void reply_limits(const struct step_request *request, const struct policy *policy)
{
    int wait = policy->max_leaves_wait;
    if (policy->max_leaves && wait)
        step_reply(REPLY_SWITCHES, "%d@%d:%02d", policy->max_leaves, wait / 60, wait % 60);
    else if (policy->max_leaves)
        step_reply(REPLY_SWITCHES, "%d", policy->max_leaves);

    /* Slurm rejects a job that is not a whole number of segments. */
    int64_t nodes;
    if (policy->segment_size && request->nodes &&
        cli_parse_number(request->nodes, 1, INT32_MAX, &nodes) == 0 &&
        nodes % policy->segment_size == 0)
        step_reply(REPLY_SEGMENT, "%d", policy->segment_size);
}

static int step_limits(const struct step_request *given, struct error *error)
{
    struct step_request request = *given;
    struct spec spec;
    struct policy policy;
    char *partition = NULL;
    (void)error;
    /* Asking the controller on every submission is worth it only if the answer can matter. */
    if (!request.partition && policy_load(&policy, request.policy, NULL, NULL) == 0) {
        if (json_object_get(policy.storage, "partitions"))
            request.partition = partition = slurm_default_partition(request.slurm);
        policy_clear(&policy);
    }
    if (step_engages(&request, false, &spec, &policy))
        reply_limits(&request, &policy);
    policy_clear(&policy);
    free(partition);
    return 0;
}

static int step_task(const struct step_request *request, struct error *error)
{
    if (!request->host || !request->rank || !request->local_rank || !request->job || !request->step)
        return error_set(error, "the request is incomplete");
    char *handout = file_read_text("-", MAX_HANDOUT, NULL, error);
    if (!handout)
        return -1;
    struct task_request task = {
        .handout = handout,
        .host = request->host,
        .rank = (int)strtol(request->rank, NULL, 10),
        .local_rank = (int)strtol(request->local_rank, NULL, 10),
        .job_id = strtoul(request->job, NULL, 10),
        .step_id = strtoul(request->step, NULL, 10),
        .environment = environ,
        .resources = request->resources,
    };
    struct task_setup setup;
    int result = task_setup_create(&setup, &task, error);
    free(handout);
    if (result < 0)
        return -1;
    for (int i = 0; i < setup.variable_count; i++)
        step_reply(REPLY_VARIABLE, "%s", setup.variables[i]);
    if (setup.cpus)
        step_reply(REPLY_CPUS, "%s", setup.cpus);
    if (setup.memory_node >= 0)
        step_reply(REPLY_MEMORY, "%d", setup.memory_node);
    task_setup_clear(&setup);
    return 0;
}

static int parse_request(struct step_request *request, int argc, char **argv)
{
    const struct {
        const char *name;
        const char **value;
    } fields[] = {
        {"policy", &request->policy},
        {"partition", &request->partition},
        {"job", &request->job},
        {"spec", &request->spec},
        {"nodes", &request->nodes},
        {"slurm", &request->slurm},
        {"host", &request->host},
        {"rank", &request->rank},
        {"local-rank", &request->local_rank},
        {"step", &request->step},
        {"resources", &request->resources},
        {"inherited", &request->inherited},
        {"keep-order", &request->keep_order},
        {"keep-cpus", &request->keep_cpus},
        {"keep-memory", &request->keep_memory},
        {"keep-gpus", &request->keep_gpus},
        {"oci-container", &request->oci_container},
        {"named-topologies", &request->named_topologies},
        {"node-file", &request->node_file},
        {"nics", &request->nics},
    };
    struct option options[ARRAY_LENGTH(fields) + 1] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        options[i] = (struct option){.name = fields[i].name, .has_arg = optional_argument};
    int found, index;
    while ((found = getopt_long(argc, argv, "+:", options, &index)) == 0)
        *fields[index].value = optarg ? optarg : "";
    request->operands = argv + optind;
    return found == -1 ? 0 : -1;
}

int command_step(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(const struct step_request *request, struct error *error);
    } actions[] = {{"limits", step_limits}, {"plan", step_plan}, {"task", step_task}};
    struct step_request request = {0};
    struct error error;
    bool valid = argc > 1 && parse_request(&request, argc - 1, argv + 1) == 0;
    if (valid && !strcmp(argv[1], "probe")) {
        probe_answer(request.node_file, request.nics);
        return EXIT_FINE;
    }
    for (size_t i = 0; valid && i < ARRAY_LENGTH(actions); i++) {
        if (strcmp(argv[1], actions[i].name) != 0)
            continue;
        if (actions[i].run(&request, &error) < 0)
            step_reply(REPLY_ERROR, "%s", error.text);
        step_reply(REPLY_END, "yes");
        return EXIT_FINE;
    }
    say("the step command is for the Slurm plugin alone");
    return EXIT_USAGE;
}
