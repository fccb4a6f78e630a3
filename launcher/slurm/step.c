#include "launcher/slurm/step.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "launcher/binding/task.h"
#include "launcher/slurm/commands.h"
#include "launcher/slurm/protocol.h"
#include "topo/base/array.h"
#include "topo/base/file.h"

#define MAX_PLAN (256 << 20)

void step_reply(const char *key, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    printf("%s=", key);
    vprintf(format, values);
    putchar('\0');
    va_end(values);
}

void step_say(const struct step_request *request, const char *format, ...)
{
    struct error line;
    va_list values;
    va_start(values, format);
    vsnprintf(line.text, sizeof line.text, format, values);
    va_end(values);
    if (request->spec)
        say("%s", line.text);
}

void step_reply_apptainer(const char *letters)
{
    Dl_info jansson;
    if (!*letters)
        return;
    step_reply(REPLY_APPTAINER, "%s", letters);
    if (dladdr(dlsym(RTLD_NEXT, "json_loads"), &jansson))
        step_reply(REPLY_JANSSON, "%s", jansson.dli_fname);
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
    char *end = NULL;
    long nodes = request->nodes ? strtol(request->nodes, &end, 10) : 0;
    if (policy->segment_size && nodes > 0 && !*end && nodes % policy->segment_size == 0)
        step_reply(REPLY_SEGMENT, "%d", policy->segment_size);
}

int step_limits(const struct step_request *given, struct error *error)
{
    struct step_request request = *given;
    struct spec spec;
    struct policy policy;
    char *partition = NULL;
    (void)error;
    /* Asking the controller on every submission is worth it only if the answer can matter. */
    if (!request.partition && policy_load(&policy, request.policy, NULL, NULL) == 0) {
        if (json_object_get(policy.storage, "partitions"))
            request.partition = partition =
                slurm_default_partition(&(struct slurm){.folder = request.slurm});
        policy_clear(&policy);
    }
    if (step_engages(&request, false, &spec, &policy))
        reply_limits(&request, &policy);
    policy_clear(&policy);
    free(partition);
    return 0;
}

/* NULL without memory. */
static hwloc_cpuset_t read_affinity(void)
{
    cpu_set_t sets[NODE_MAX_CPUS / CPU_SETSIZE] = {0};
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    sched_getaffinity(0, sizeof sets, sets);
    for (int cpu = 0; cpus && cpu < NODE_MAX_CPUS; cpu++)
        if (CPU_ISSET_S(cpu, sizeof sets, sets))
            hwloc_bitmap_set(cpus, cpu);
    return cpus;
}

/* Asked for every CPU, the kernel grants those of the cpuset. Only this process is affected. */
static hwloc_cpuset_t read_cpuset(void)
{
    cpu_set_t all[NODE_MAX_CPUS / CPU_SETSIZE];
    memset(all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, all);
    return read_affinity();
}

int step_task(const struct step_request *request, struct error *error)
{
    if (!request->host || !request->rank || !request->local_rank || !request->job || !request->step)
        return error_set(error, "the request is incomplete");
    char *serialized = file_read_text("-", MAX_PLAN, NULL, error);
    if (!serialized)
        return -1;
    hwloc_cpuset_t affinity = read_affinity();
    hwloc_cpuset_t allowed = read_cpuset();
    struct task_request task = {
        .serialized = serialized,
        .host = request->host,
        .rank = (int)strtol(request->rank, NULL, 10),
        .local_rank = (int)strtol(request->local_rank, NULL, 10),
        .job_id = strtoul(request->job, NULL, 10),
        .step_id = strtoul(request->step, NULL, 10),
        .environment = environ,
        .cores = request->cores,
        .cpu_count = request->cpu_count ? (int)strtol(request->cpu_count, NULL, 10) : 0,
        .allowed = allowed,
        .affinity = affinity,
        .profiler = access(INSTALLED_PROFILER, R_OK) == 0 ? INSTALLED_PROFILER : NULL,
    };
    struct task_setup setup;
    int result = task_setup_create(&setup, &task, error);
    hwloc_bitmap_free(affinity);
    hwloc_bitmap_free(allowed);
    free(serialized);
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
