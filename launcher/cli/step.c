/* The plugin's requests, as launcher/slurm/protocol.h describes them. */
#include "launcher/slurm/step.h"

#include <getopt.h>

#include "launcher/cli/cli.h"
#include "launcher/cli/learn/learn.h"
#include "launcher/cli/report/weak.h"
#include "launcher/slurm/probe.h"
#include "launcher/slurm/protocol.h"
#include "topo/base/array.h"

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
        {"cores", &request->cores},
        {"cpu-count", &request->cpu_count},
        {"cluster", &request->cluster},
        {"tmp", &request->tmp},
        {"time-limit", &request->time_limit},
        {"owns-job", &request->owns_job},
        {"inherited", &request->inherited},
        {"keep-order", &request->keep_order},
        {"keep-cpus", &request->keep_cpus},
        {"keep-memory", &request->keep_memory},
        {"keep-gpus", &request->keep_gpus},
        {"oci-container", &request->oci_container},
        {"named-topologies", &request->named_topologies},
        {"mpirun", &request->mpirun},
        {"node-file", &request->node_file},
        {"prolog-pending", &request->prolog_pending},
        {"own-tasks-per-node", &request->own_tasks_per_node},
        {"job-tasks-per-node", &request->job_tasks_per_node},
        {"ntasks", &request->ntasks},
        {"cpus-per-task", &request->cpus_per_task},
        {"most-steps", &request->most_steps},
        {"exclude", &request->exclude},
        {"chdir", &request->chdir},
        {"mpi", &request->mpi},
        {"default-mpi", &request->default_mpi},
        {"threads-per-core", &request->threads_per_core},
        {"gres", &request->gres},
        {"gpus", &request->gpus},
        {"gpus-per-node", &request->gpus_per_node},
        {"gpus-per-task", &request->gpus_per_task},
        {"tres-per-task", &request->tres_per_task},
        {"ntasks-per-gpu", &request->ntasks_per_gpu},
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
    } actions[] = {{"limits", step_limits}, {"batch", step_batch},       {"nodes", step_nodes},
                   {"plan", step_plan},     {"reducers", step_reducers}, {"task", step_task}};
    struct step_request request = {.read_traffic = learn_read_traffic,
                                   .find_weak_hosts = weak_find_hosts};
    struct error error;
    bool valid = argc > 1 && parse_request(&request, argc - 1, argv + 1) == 0;
    if (valid && !strcmp(argv[1], "probe")) {
        probe_answer(request.node_file);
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
