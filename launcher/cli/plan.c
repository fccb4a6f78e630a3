#include "launcher/planner.h"

#include <stdio.h>

#include "launcher/binding/assumed.h"
#include "launcher/cli/flags.h"
#include "launcher/cli/learn/learn.h"
#include "launcher/output/output.h"
#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/hostlist.h"

#define MAX_TASKS_PER_NODE 65535

enum output {
    OUTPUT_JSON,
    OUTPUT_HOSTFILE,
    OUTPUT_RANKFILE,
    OUTPUT_SVG,
    OUTPUT_COUNT,
};

struct options {
    struct flag_list fabrics;
    const char *nodes, *node, *policy, *partition;
    int64_t tasks;
    struct spec spec;
    const char *outputs[OUTPUT_COUNT];
};

struct inputs {
    struct policy policy;
    struct fabric *fabric;
    struct node *node;
    struct matrix traffic;
    struct assumed_nodes assumed;
    struct hostlist names;
    struct request_host *hosts;
};

static int count_standard_outputs(const struct options *options)
{
    int count = 0;
    for (int i = 0; i < OUTPUT_COUNT; i++)
        count += cli_is_standard_stream(options->outputs[i]);
    return count;
}

static int parse_options(struct options *options, int argc, char **argv)
{
    const char *shape = NULL, **outputs = options->outputs;
    bool json = false;
    const struct flag flags[] = {
        {"fabric", 0, "FILE", "a snapshot, ibnetdiscover output or Slurm topology; may be repeated",
         AS_LIST(&options->fabrics, POLICY_MAX_FABRICS)},
        {"nodes", 0, "HOSTLIST", "the job's hosts, rank 0's first (default: all of the fabric's)",
         AS_TEXT(&options->nodes)},
        {"tasks-per-node", 0, "N", "default: one for each GPU of --node, or 1",
         AS_NUMBER(&options->tasks, 1, MAX_TASKS_PER_NODE)},
        {"node", 0, "FILE", "what each host holds: hwloc or NCCL XML, or nvidia-smi topo -m",
         AS_TEXT(&options->node)},
        {"shape", 0, "SPEC", "as after --coll-topo=, such as tp=8,dp=16,pp=4 or like=REPORT",
         AS_TEXT(&shape)},
        {"policy", 0, "FILE", "apply a policy, and by default take its fabric",
         AS_TEXT(&options->policy)},
        {"partition", 0, "NAME", "apply that partition's part of the policy",
         AS_TEXT(&options->partition)},
        {"json", 0, NULL, "print the plan as JSON", AS_SWITCH(&json)},
        {"hostfile", 0, "FILE", "write a file for SLURM_HOSTFILE and srun --distribution=arbitrary",
         AS_TEXT(&outputs[OUTPUT_HOSTFILE])},
        {"rankfile", 0, "FILE", "write a file for Open MPI's mpirun --rankfile",
         AS_TEXT(&outputs[OUTPUT_RANKFILE])},
        {"svg", 0, "FILE", "draw the rings on the fabric", AS_TEXT(&outputs[OUTPUT_SVG])},
        {0},
    };
    const struct syntax syntax = {
        "plan",
        "--fabric FILE [OPTION...]",
        .about =
            "Places ranks as srun --coll-topo would, and shows what that gains over Slurm's order.",
        .notes = "A FILE of - is standard input or output.",
        .example = "coll-topo plan --fabric fabric.json --nodes 'gpu[01-64]' \\\n"
                   "    --tasks-per-node 8 --shape tp=8,dp=16,pp=4 --svg plan.svg",
        .flags = {flags},
    };
    struct error error;
    int status = flags_parse(&syntax, argc, argv, NULL);
    if (status != GO_ON)
        return status;
    outputs[OUTPUT_JSON] = json ? "-" : NULL;
    if (spec_parse(&options->spec, shape, &error) < 0)
        return cli_usage_error("plan", "--shape: %s", error.text);
    if (!options->fabrics.count && !options->policy)
        return cli_usage_error("plan", "name the fabric with --fabric FILE");
    if (options->partition && !options->policy)
        return cli_usage_error("plan", "--partition needs --policy");
    if (count_standard_outputs(options) > 1)
        return cli_usage_error("plan", "only one output can go to standard output");
    return GO_ON;
}

static struct fabric *read_fabrics(const char *const paths[], int count, struct error *error)
{
    struct fabric *sources[POLICY_MAX_FABRICS] = {0}, *merged = NULL;
    int read = 0;
    while (read < count && (sources[read] = fabric_read(paths[read], error)))
        read++;
    if (count == 1)
        return sources[0];
    if (!count)
        error_format(error, "the policy names no fabric; give one with --fabric FILE");
    else if (read == count)
        merged = fabric_merge((const struct fabric *const *)sources, count, error);
    while (read > 0)
        fabric_destroy(sources[--read]);
    return merged;
}

/* The policy adjusts the node as it would a probed one. */
static int read_node(struct inputs *inputs, const char *path, struct error *error)
{
    const struct policy *policy = &inputs->policy;
    if (!(inputs->node = node_read(path, error)))
        return -1;
    if (policy->node) {
        struct node *override = node_read_override(policy->node, error);
        if (!override)
            return -1;
        node_apply_override(inputs->node, override);
        node_destroy(override);
    }
    const char *filter = policy_nic_filter(policy, getenv(NICS_VARIABLE));
    if (filter)
        node_filter_nics(inputs->node, filter);
    return 0;
}

static int read_files(struct inputs *inputs, const struct options *options, struct error *error)
{
    const struct policy *policy = &inputs->policy;
    if (policy_load(&inputs->policy, options->policy, options->partition, error) < 0)
        return -1;
    inputs->fabric = options->fabrics.count
                         ? read_fabrics(options->fabrics.items, options->fabrics.count, error)
                         : read_fabrics(policy->fabrics, policy->fabric_count, error);
    if (!inputs->fabric)
        return -1;
    if (*options->spec.like && learn_read_traffic(&inputs->traffic, options->spec.like, error) < 0)
        return -1;
    return options->node ? read_node(inputs, options->node, error) : 0;
}

static int check_names(const struct inputs *inputs, struct error *error)
{
    bool *seen = calloc(inputs->fabric->host_count + 1, sizeof *seen);
    int result = seen ? 0 : error_no_memory(error);
    for (int i = 0; i < inputs->names.count && result == 0; i++) {
        const char *name = inputs->names.names[i];
        int host = fabric_find_host(inputs->fabric, name);
        if (host < 0)
            result = error_set(error, "%s is not in the fabric (coll-topo show lists it)", name);
        else if (seen[host])
            result = error_set(error, "%s is listed twice", name);
        else
            seen[host] = true;
    }
    free(seen);
    return result;
}

static int list_names(struct inputs *inputs, const char *nodes, struct error *error)
{
    const struct fabric *fabric = inputs->fabric;
    if (nodes &&
        (hostlist_parse(&inputs->names, nodes, error) < 0 || check_names(inputs, error) < 0))
        return error_prefix(error, "--nodes: ");
    /* Hosts on no rail, such as the fabric's manager, run no jobs. */
    for (int i = 0; !nodes && i < fabric->host_count; i++)
        if ((fabric->hosts[i].group >= 0 || fabric->hosts[i].block >= 0) &&
            hostlist_add(&inputs->names, fabric->hosts[i].name, error) < 0)
            return -1;
    if (!inputs->names.count)
        return error_set(error, "%s", nodes ? "--nodes is empty" : "the fabric has no hosts");
    return 0;
}

static int list_hosts(struct inputs *inputs, const struct options *options, struct error *error)
{
    if (list_names(inputs, options->nodes, error) < 0)
        return -1;
    int count = inputs->names.count;
    int tasks = options->tasks ? (int)options->tasks : inputs->node ? inputs->node->gpu_count : 1;
    if (!(inputs->hosts = calloc(count, sizeof *inputs->hosts)))
        return error_no_memory(error);
    for (int i = 0; i < count; i++)
        inputs->hosts[i] = (struct request_host){
            .name = inputs->names.names[i], .tasks = MAX(tasks, 1), .node = inputs->node};
    if (assumed_nodes_assign(&inputs->assumed, inputs->fabric, inputs->hosts, count) < 0)
        return error_no_memory(error);
    return 0;
}

static int write_outputs(const struct plan *plan, const struct options *options,
                         struct error *error)
{
    static int (*const printers[OUTPUT_COUNT])(FILE *, const void *) = {
        plan_print_json, plan_print_hostfile, plan_print_rankfile, plan_print_svg};
    for (int i = 0; i < plan->warning_count; i++)
        say("%s", plan->warnings[i].text);
    for (int i = OUTPUT_COUNT - 1; i >= 0; i--)
        if (options->outputs[i] && file_write(options->outputs[i], printers[i], plan, error) < 0)
            return -1;
    if (!count_standard_outputs(options) && plan_explain(plan, stdout) < 0)
        return error_set(error, "cannot write the output");
    return 0;
}

static int run_plan(struct inputs *inputs, const struct options *options)
{
    struct error error;
    if (read_files(inputs, options, &error) < 0 || list_hosts(inputs, options, &error) < 0)
        return cli_fail(&error);
    struct plan_request request = {.hosts = inputs->hosts,
                                   .host_count = inputs->names.count,
                                   .fabric = inputs->fabric,
                                   .spec = &options->spec,
                                   .policy = &inputs->policy,
                                   .traffic = inputs->traffic.count ? &inputs->traffic : NULL,
                                   .offline = true};
    enum plan_failure failure;
    struct plan *plan = plan_create(&request, &failure, &error);
    if (!plan)
        return failure == PLAN_BAD_SHAPE ? cli_usage_error("plan", "%s", error.text)
                                         : cli_fail(&error);
    int status = write_outputs(plan, options, &error) < 0 ? cli_fail(&error) : EXIT_FINE;
    plan_destroy(plan);
    return status;
}

int command_plan(int argc, char **argv)
{
    struct options options = {0};
    int status = parse_options(&options, argc, argv);
    if (status != GO_ON)
        return status;
    struct inputs inputs = {0};
    status = run_plan(&inputs, &options);
    free(inputs.hosts);
    matrix_clear(&inputs.traffic);
    hostlist_clear(&inputs.names);
    assumed_nodes_clear(&inputs.assumed);
    node_destroy(inputs.node);
    fabric_destroy(inputs.fabric);
    policy_clear(&inputs.policy);
    return status;
}
