/* What a launch reads: Slurm's answers, the probe's, the job's cache, the serialized plan and the
 * step's program. The first byte picks the reader. */
#include "launcher/binding/local_address.h"
#include "launcher/binding/task.h"
#include "launcher/slurm/allocation.h"
#include "launcher/slurm/frameworks.h"
#include "launcher/slurm/job.h"
#include "launcher/slurm/probe.h"
#include "launcher/slurm/step_gpus.h"
#include "launcher/slurm/vacancy.h"
#include "tests/fuzz/folder.h"
#include "topo/base/array.h"

static const char *answer;

/* ---- These replace the product's, so that nothing is run or looked up ---- */

int slurm_ask(struct child *child, const struct slurm *slurm, const char *command,
              const char *const options[], struct error *error)
{
    (void)slurm, (void)command, (void)options;
    return child_collect(child, 0, error);
}

int child_collect(struct child *child, int64_t time_limit, struct error *error)
{
    (void)time_limit, (void)error;
    child->text = strdup(answer);
    child->length = strlen(answer);
    return 0;
}

uint32_t local_address_find(const char *name)
{
    (void)name;
    return INADDR_LOOPBACK;
}

/* ---- The readers ---- */

static void use_entry(const json_t *entry)
{
    struct host host = {.name = "n1", .tasks = 1};
    host_read(&host, entry, NULL, NULL);
    assert(host.node || host.fault);
    node_destroy(host.node);
}

/* Every command gives the same answer, and each reader picks its own lines from that. */
static void read_slurms_answers(char *text)
{
    const struct slurm slurm = {0};
    answer = text;
    json_t *hosts = job_list_hosts(&slurm, "7", &(struct error){""});
    free(job_identify(&slurm, "7"));
    json_decref(job_list_live(&slurm));
    if (hosts) {
        job_add_addresses(&slurm, hosts);
        vacancy_check(&slurm, "7", hosts);
        use_entry(json_object_get(hosts, "n1"));
    }
    json_decref(hosts);
}

static void read_probes_answers(char *text)
{
    answer = text;
    json_t *answers = probe_collect(&(struct child){0}, 0, &(struct error){""});
    json_t *entry = json_pack("{s:O*}", HOST_FACTS, json_object_get(answers, "n1"));
    use_entry(entry);
    json_decref(entry);
    json_decref(answers);
}

static void read_cache(char *text)
{
    struct allocation allocation = {0};
    allocation_parse(&allocation, text);
    use_entry(allocation_host(&allocation, "n1"));
    free(allocation_format(&allocation));
    allocation_clear(&allocation);
}

/* What follows the first line is the site's NCCL configuration. */
static void read_serialized_plan(char *text)
{
    struct task_setup setup = {0};
    struct task_request request = {.serialized = strsep(&text, "\n"),
                                   .host = "n1",
                                   .rank = 1,
                                   .local_rank = 1,
                                   .environment = environ,
                                   .root = fuzz_folder};
    fuzz_file(".nccl.conf", (const uint8_t *)(text ? text : ""), text ? strlen(text) : 0);
    if (task_setup_create(&setup, &request, NULL) == 0)
        for (int i = 0; i < setup.variable_count; i++)
            assert(strchr(setup.variables[i], '='));
    task_setup_clear(&setup);
}

static void read_gpu_options(char *text)
{
    struct step_request request = {0};
    const char **options[] = {&request.gpus,          &request.gres,
                              &request.gpus_per_node, &request.gpus_per_task,
                              &request.tres_per_task, &request.ntasks_per_gpu};
    const struct host hosts[] = {{.tasks = 3, .job_gpus = 8}, {.tasks = 1, .job_gpus = 8}};
    int gpus[ARRAY_LENGTH(hosts)];
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++)
        *options[i] = strsep(&text, "\n");
    step_gpus_count(&request, hosts, ARRAY_LENGTH(hosts), gpus);
    assert(gpus[0] >= 0 && gpus[0] <= 8);
}

/* Without slashes, a script names no file outside the folder. */
static void read_program(char *text)
{
    struct program program;
    for (char *at = text; (at = strchr(at, '/'));)
        *at = '_';
    for (char *at = text; (at = strstr(at, ".."));)
        *at = '_';
    fuzz_file("job.py", (const uint8_t *)text, strlen(text));
    assert(program_read(&program, fuzz_folder, text) == 0);
    struct step_outline step = {.hosts = 2, .tasks = 2, "n2", .flagged = strlen(text) % 2};
    struct frameworks found = frameworks_find(&program, &step);
    assert(!found.reason || found.keep_order);
    frameworks_may_leave_step_running(&program);
    program_clear(&program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(char *) = {read_slurms_answers, read_probes_answers,
                                              read_cache,          read_serialized_plan,
                                              read_gpu_options,    read_program};
    if (!fuzz_path[0]) {
        fuzz_file("first", data, 0);
        assert(clearenv() == 0 && setenv("HOME", fuzz_folder, 1) == 0 &&
               setenv("PATH", fuzz_folder, 1) == 0);
    }
    if (size == 0)
        return 0;
    char *text = fuzz_text(data + 1, size - 1);
    readers[data[0] % ARRAY_LENGTH(readers)](text);
    free(text);
    return 0;
}
