/* Tells the collector what a host's NICs carried during a step, and whether a task failed. Root
 * only reads the kernel's counters. The helper that talks to the collector runs as the user. */
#include "launcher/slurm/counters.h"

#include <inttypes.h>

#include "spank/helper.h"
#include "spank/task_environment.h"

#define TIME_LIMIT (3 * SECOND)

static struct {
    char *counters;
    int64_t started;
    uint32_t tasks_ended;
    int status; /* of the first task that failed */
} step;

void counters_note_start(spank_t spank)
{
    if (!task_variable(spank, CARRIED_COLLECTOR))
        return;
    step.counters = counters_read();
    step.started = clock_now();
}

static void send_counters(spank_t spank)
{
    char host[256] = "";
    spank_getenv(spank, "SLURMD_NODENAME", host, sizeof host);
    struct arguments arguments = {0};
    arguments_add(&arguments, "%s", INSTALLED_COMMAND);
    arguments_add(&arguments, "count");
    arguments_add(&arguments, "--host=%s", host);
    arguments_add(&arguments, "--nanoseconds=%" PRId64, clock_now() - step.started);
    arguments_add(&arguments, "--status=%d", step.status & 0xffff);
    helper_run_as_user(spank, &arguments, (const char *[]){CARRIED_COLLECTOR, NULL}, step.counters,
                       TIME_LIMIT);
}

void counters_note_exit(spank_t spank)
{
    uint32_t tasks = 0;
    if (!step.counters)
        return;
    if (!step.status)
        spank_get_item(spank, S_TASK_EXIT_STATUS, &step.status);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &tasks);
    if (++step.tasks_ended == tasks)
        send_counters(spank);
}
