#include <errno.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spank/helper.h"
#include "topo/base/array.h"

#define TASK_TIME_LIMIT (30 * SECOND)
#define MAX_CPUS 8192
#define MAX_NUMA_NODES 1024

/* Stands for the CPUs and GPUs that Slurm gave the step on this node. */
static char resources[4096];

/* Valid until the task's environment changes. NULL if it is unset. */
static const char *task_variable(spank_t spank, const char *name)
{
    char **variables = NULL;
    size_t length = strlen(name);
    spank_get_item(spank, S_JOB_ENV, &variables);
    for (; variables && *variables; variables++)
        if (!strncmp(*variables, name, length) && (*variables)[length] == '=')
            return *variables + length + 1;
    return NULL;
}

static void correct_pmi_mapping(spank_t spank)
{
    char mapping[1024];
    if (spank_getenv(spank, CARRIED_PMI_MAPPING, mapping, sizeof mapping) == ESPANK_SUCCESS &&
        mapping[strspn(mapping, "(vector,0123456789)")] == '\0' &&
        task_variable(spank, "SLURM_PMI2_PROC_MAPPING"))
        spank_setenv(spank, "SLURM_PMI2_PROC_MAPPING", mapping, 1);
}

void slurmstepd_note_step(spank_t spank)
{
    correct_pmi_mapping(spank);
    /* Later, Slurm narrows this variable to each task's own GPUs. */
    char *cores = NULL;
    const char *gpus = task_variable(spank, "SLURM_STEP_GPUS");
    spank_get_item(spank, S_STEP_ALLOC_CORES, &cores);
    snprintf(resources, sizeof resources, "%s/%s", cores ? cores : "", gpus ? gpus : "");
}

/* Removes the pieces from the environment, and joins them. NULL if there are none. */
static char *take_plan(spank_t spank)
{
    char *serialized = NULL, name[64];
    size_t length = 0;
    FILE *out = NULL;
    for (int i = 0;; i++) {
        snprintf(name, sizeof name, CARRIED_PLAN, i);
        const char *piece = task_variable(spank, name);
        if (!piece)
            break;
        if (i == 0)
            out = open_memstream(&serialized, &length);
        if (out)
            fputs(piece, out);
        spank_unsetenv(spank, name);
    }
    if (out)
        fclose(out);
    return serialized;
}

static void set_number(spank_t spank, const char *name, uint32_t number)
{
    char text[16];
    snprintf(text, sizeof text, "%u", number);
    spank_setenv(spank, name, text, 1);
}

/* Without a value, it drops the one that an enclosing step may have left. */
static void unpack_variable(spank_t spank, const char *carried, const char *name)
{
    char value[4096];
    if (spank_getenv(spank, carried, value, sizeof value) == ESPANK_SUCCESS)
        spank_setenv(spank, name, value, 1);
    else
        spank_unsetenv(spank, name);
}

/* Puts `entry` first in a variable that is a list with colons. */
static void prepend_entry(spank_t spank, const char *name, const char *entry)
{
    const char *rest = task_variable(spank, name);
    char *list;
    if (rest && !strncmp(rest, entry, strlen(entry)))
        return;
    if (asprintf(&list, "%s%s%s", entry, rest && *rest ? ":" : "", rest ? rest : "") < 0)
        return;
    spank_setenv(spank, name, list, 1);
    free(list);
}

static void inject_adapter(spank_t spank)
{
    prepend_entry(spank, "LD_PRELOAD", INSTALLED_ADAPTER);
    /* A program built with AddressSanitizer would refuse to start behind any preload. */
    prepend_entry(spank, "ASAN_OPTIONS", "verify_asan_link_order=0");
}

static int bind_cpus(const char *list, struct error *error)
{
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE] = {0};
    for (char *end; *list; list = end + (*end == ',')) {
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (end == list)
            break;
        for (; first <= last && first < MAX_CPUS; first++)
            CPU_SET_S(first, sizeof sets, sets);
    }
    if (sched_setaffinity(0, sizeof sets, sets) < 0)
        return error_set(error, "cannot bind to its CPUs: %s", strerror(errno));
    return 0;
}

/* A preference, so a full node spills over. Failure is no news: the first touch is local anyway. */
static void prefer_memory(const char *number)
{
    enum {
        BITS = 8 * sizeof(unsigned long)
    };
    unsigned long nodes[MAX_NUMA_NODES / BITS] = {0}, node = strtoul(number, NULL, 10);
    if (node >= MAX_NUMA_NODES)
        return;
    nodes[node / BITS] = 1UL << node % BITS;
    syscall(SYS_set_mempolicy, MPOL_PREFERRED, nodes, MAX_NUMA_NODES + 1);
}

static int apply_setup(spank_t spank, const struct child *helper, struct error *error)
{
    for (char *entry = NULL; (entry = helper_reply(helper, REPLY_VARIABLE, entry));) {
        char *equals = strchr(entry, '=');
        if (!equals)
            continue;
        *equals = '\0';
        spank_setenv(spank, entry, equals + 1, 1);
        *equals = '=';
    }
    const char *memory = helper_reply(helper, REPLY_MEMORY, NULL);
    const char *cpus = helper_reply(helper, REPLY_CPUS, NULL);
    if (memory)
        prefer_memory(memory);
    return cpus ? bind_cpus(cpus, error) : 0;
}

static void follow_plan(spank_t spank, const char *serialized)
{
    uint32_t rank = 0, size = 0, job_id = 0, step_id = 0;
    int local_rank = 0;
    char host[256] = "", **environment = NULL;
    spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
    spank_get_item(spank, S_TASK_ID, &local_rank);
    spank_get_item(spank, S_JOB_TOTAL_TASK_COUNT, &size);
    spank_get_item(spank, S_JOB_ID, &job_id);
    spank_get_item(spank, S_JOB_STEPID, &step_id);
    spank_getenv(spank, "SLURMD_NODENAME", host, sizeof host);
    spank_get_item(spank, S_JOB_ENV, &environment);

    struct arguments request = {0};
    helper_request(&request, "task", NULL);
    arguments_add(&request, "--host=%s", host);
    arguments_add(&request, "--rank=%u", rank);
    arguments_add(&request, "--local-rank=%d", local_rank);
    arguments_add(&request, "--job=%u", job_id);
    arguments_add(&request, "--step=%u", step_id);
    arguments_add(&request, "--resources=%s", resources);
    struct child_setup setup = {
        .arguments = &request,
        .environment = environment,
        .input = serialized,
    };
    struct child helper = {0};
    struct error error;
    if (helper_ask(&helper, &setup, TASK_TIME_LIMIT, &error) < 0 ||
        apply_setup(spank, &helper, &error) < 0)
        say("rank %u (%s) runs as Slurm placed it: %s", rank, host, error.text);
    child_stop(&helper);
    arguments_clear(&request);

    /* The ranks must agree on these, so none depends on the helper. */
    set_number(spank, "COLL_TOPO_RANK", rank);
    set_number(spank, "COLL_TOPO_SIZE", size);
    unpack_variable(spank, CARRIED_RENDEZVOUS, "COLL_TOPO_RENDEZVOUS");
    unpack_variable(spank, CARRIED_SECRET, "COLL_TOPO_SECRET");
    if (task_variable(spank, CARRIED_INJECT))
        inject_adapter(spank);
}

static bool runs_as_user(spank_t spank)
{
    uid_t user;
    return spank_get_item(spank, S_JOB_UID, &user) == ESPANK_SUCCESS && getuid() == user &&
           geteuid() == user;
}

/* Only rank 0 fails, or srun would bury the reason under a line for each host. */
static void exit_if_abandoned(spank_t spank)
{
    const char *status = task_variable(spank, CARRIED_FAILURE);
    uint32_t rank = 0;
    if (!status)
        return;
    spank_get_item(spank, S_TASK_GLOBAL_ID, &rank);
    _exit(rank == 0 ? (int)strtol(status, NULL, 10) : 0);
}

void slurmstepd_set_up_task(spank_t spank)
{
    /* CARRIED_INJECT stays, for the enroot hook. */
    static const char *const carried[] = {CARRIED_RENDEZVOUS, CARRIED_SECRET, CARRIED_PMI_MAPPING};
    if (!runs_as_user(spank))
        return;
    exit_if_abandoned(spank);
    bool probing = task_variable(spank, CARRIED_PROBE) != NULL;
    char *serialized = take_plan(spank);
    if (!probing && !serialized)
        return;
    if (probing)
        spank_setenv(spank, PROBE_RESOURCES, resources, 1);
    else
        follow_plan(spank, serialized);
    for (size_t i = 0; i < ARRAY_LENGTH(carried); i++)
        spank_unsetenv(spank, carried[i]);
    free(serialized);
}
