/* `step batch`: prepares a flagged job's script for mpirun and mpiexec. The ranks that those start
 * through srun get the adapter as any step's do, so this is about the ranks on the script's host.
 */
#include <unistd.h>

#include "launcher/slurm/frameworks.h"
#include "launcher/slurm/protocol.h"
#include "launcher/slurm/step.h"
#include "topo/base/array.h"
#include "topo/base/file.h"

#define MAX_COMMAND (1 << 20)

static bool wants_adapter(const struct step_request *request)
{
    struct spec spec;
    struct policy policy;
    bool engaged = step_engages(request, false, &spec, &policy);
    bool users_word = spec.inject && !(policy.locked & LOCK_INJECT);
    bool wanted = engaged && !spec.off && (users_word ? spec.inject : policy.inject) != CHOICE_NO;
    policy_clear(&policy);
    return wanted;
}

/* Open MPI then starts a daemon on this host too. A step in the background could keep it waiting.
 */
static void ask_for_local_daemon(const struct program *script)
{
    static const char *const names[] = {"OMPI_MCA_ras_base_launch_orted_on_hn",
                                        "PRTE_MCA_ras_base_launch_orted_on_hn"};
    if (frameworks_may_leave_step_running(script)) {
        say("this script may leave a step running, so nothing is injected under Open MPI's mpirun");
        return;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (!getenv(names[i]))
            step_reply(REPLY_VARIABLE, "%s=1", names[i]);
}

/* With one host there are no daemons, and no rank can be left out. */
static void inject_into_script(const struct program *script)
{
    struct frameworks found =
        frameworks_find(script, &(struct step_outline){.hosts = 1, .tasks = 1});
    if (access(INSTALLED_ADAPTER, R_OK) < 0 || strstr(found.apptainer, APPTAINER_LITERAL))
        return;
    step_reply(REPLY_INJECT, "yes");
    step_reply_apptainer(found.apptainer);
}

/* It may be behind a variable that the script was given, as in $LAUNCHER. */
static bool runs_mpirun(const struct program *script)
{
    bool found = program_mentions(script, "mpirun") || program_mentions(script, "mpiexec");
    for (char **variable = environ; *variable && !found; variable++) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*variable, "="), *variable);
        found = (strstr(*variable, "mpirun") || strstr(*variable, "mpiexec")) && name[1] &&
                program_mentions(script, name);
    }
    return found;
}

int step_batch(const struct step_request *request, struct error *error)
{
    if (!request->spec || !request->nodes || !wants_adapter(request))
        return 0;
    char *command = file_read_text("-", MAX_COMMAND, NULL, error);
    if (!command)
        return -1;
    struct program script;
    int result = program_read(&script, NULL, command) < 0 ? error_no_memory(error) : 0;
    if (result == 0 && runs_mpirun(&script))
        (strcmp(request->nodes, "1") == 0 ? inject_into_script : ask_for_local_daemon)(&script);
    program_clear(&script);
    free(command);
    return result;
}
