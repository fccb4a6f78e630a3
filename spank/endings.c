/* Tells the step's rendezvous of a task that has failed. One that had not called ct_group_join()
 * yet leaves no other trace, and the rest would wait for it until their time limit. */
#include <inttypes.h>

#include "spank/helper.h"
#include "spank/task_environment.h"
#include "topo/base/clock.h"

#define TIME_LIMIT (3 * SECOND) /* for all of a host's tasks together */

void endings_note_exit(spank_t spank)
{
    static int64_t time_left = TIME_LIMIT;
    uint32_t rank = 0, size = 0;
    int status = 0;
    spank_get_item(spank, S_TASK_EXIT_STATUS, &status);
    if (!status || time_left <= 0 || !task_variable(spank, CARRIED_SECRET) ||
        spank_get_item(spank, S_TASK_GLOBAL_ID, &rank) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_TOTAL_TASK_COUNT, &size) != ESPANK_SUCCESS || size < 2)
        return;
    struct arguments arguments = {0};
    arguments_add(&arguments, "%s", INSTALLED_COMMAND);
    arguments_add(&arguments, "rendezvous");
    arguments_add(&arguments, "--ranks=%" PRIu32, size);
    arguments_add(&arguments, "--ended=%" PRIu32, rank);
    int64_t start = clock_now();
    helper_run_as_user(spank, &arguments,
                       (const char *[]){CARRIED_RENDEZVOUS, CARRIED_SECRET, NULL}, NULL, time_left);
    time_left -= clock_now() - start;
}
