/* `step reducers`: starts a reducer on each spare, and ends them when its own input ends. Each has
 * a step of its own, as Slurm gives up a whole step for one host that does not answer. */
#include <stdio.h>
#include <unistd.h>

#include "launcher/slurm/protocol.h"
#include "launcher/slurm/spares.h"
#include "launcher/slurm/vacancy.h"
#include "topo/base/array.h"
#include "topo/base/netif.h"
#include "topo/base/text.h"

#define END_TIME (5 * SECOND)

struct spare {
    const char *component, *host;
    struct child srun;
};

/* Reducers must see the network as the tasks do. */
static void apply_policy(const struct policy *policy)
{
    const char *name, *filter = policy_nic_filter(policy, getenv(NICS_VARIABLE));
    json_t *value;
    if (filter)
        setenv(NICS_VARIABLE, filter, 1);
    json_object_foreach (policy->environment, name, value)
        setenv(name, json_string_value(value), (policy->locked & LOCK_ENVIRONMENT) != 0);
}

static int start(struct spare *spare, const struct slurm *slurm, const char *location,
                 struct error *error)
{
    static const char *const plain[] = {
        ("--job-name=" REDUCER_STEP), "--overlap", "--whole", "--gres=none", "--nodes=1",
        "--ntasks=1", "--mpi=none", "--prolog=none", "--epilog=none", "--cpu-bind=none",
        "--export=ALL", "--resv-ports=0", "--quiet", "--chdir=/",
        /* The shell hides a failure, which would otherwise show in the job's derived exit code.
         * A signal to the whole job, as for a checkpoint, is not meant for reducers. */
        "/bin/sh", "-c", "trap '' HUP INT TERM USR1 USR2 ALRM XCPU; \"$0\" reducer; exit 0",
        INSTALLED_COMMAND};
    struct arguments arguments = {0};
    slurm_command(&arguments, slurm, "srun");
    arguments_add(&arguments, "--nodelist=%s", spare->host);
    if (getenv("SLURM_HET_SIZE"))
        arguments_add(&arguments, "--het-group=%s", spare->component);
    for (size_t i = 0; i < ARRAY_LENGTH(plain); i++)
        arguments_add(&arguments, "%s", plain[i]);
    setenv(LOCATION_VARIABLE, location, 1);
    return slurm_start_until_stopped(&spare->srun, &arguments, error);
}

/* Returns its secret and addresses, or NULL. */
static const char *await_reducer(struct spare *spare, int64_t deadline, struct error *error)
{
    struct child *srun = &spare->srun;
    char *line;
    while (!(line = strstr(srun->text, REDUCER_MARK)) || !strchr(line, '\n')) {
        int more = child_read(srun, deadline, error);
        if (more == 0)
            error_format(error, "%.*s", (int)strcspn(srun->text, "\n"),
                         srun->length ? srun->text : "it did not start");
        if (more <= 0)
            return NULL;
    }
    return strsep(&line, "\n") + strlen(REDUCER_MARK);
}

/* Returns how many there are now. */
static int start_more(struct spare *spares, int count, const struct step_request *request,
                      char *list)
{
    struct slurm slurm = {.folder = request->slurm};
    struct lines lines = {list, 0};
    struct error error;
    int most = request->most_steps ? (int)strtol(request->most_steps, NULL, 10) : MAX_REDUCERS;
    for (char *line; count < MAX_REDUCERS && (line = lines_next(&lines));) {
        spares[count].component = strsep(&line, " ");
        spares[count].host = strsep(&line, " ");
        if (line && count >= most)
            say("warning: leaving out the reducer on %s: SrunPortRange is too small",
                spares[count].host);
        else if (line && start(&spares[count], &slurm, line, &error) < 0)
            say("warning: leaving out the reducer on %s: %s", spares[count].host, error.text);
        else
            count += line != NULL;
    }
    return count;
}

int step_reducers(const struct step_request *request, struct error *error)
{
    struct spare spares[MAX_REDUCERS] = {0};
    struct spec spec;
    struct policy policy;
    if (!request->job || !request->nodes || !request->time_limit)
        return error_set(error, "the request is incomplete");
    int64_t deadline = clock_now() + strtoll(request->time_limit, NULL, 10);
    step_engages(request, false, &spec, &policy);
    apply_policy(&policy);
    policy_clear(&policy);
    setenv("SLURM_JOB_ID", request->job, 1);
    setenv(CARRIED_PROBE, "1", 1);
    int count = 0, listed = 0;
    for (char **list = request->operands; *list; list++)
        count = start_more(spares, count, request, *list);
    for (struct spare *spare = spares; spare < spares + count; spare++) {
        const char *address = await_reducer(spare, deadline, error);
        if (address && listed + strlen(spare->host) + strlen(address) > MAX_SPARES_TEXT) {
            error_format(error, "the others' addresses fill the tasks' variable");
            address = NULL;
        }
        if (address && listed == 0)
            listed += printf(REPLY_VARIABLE "=%s", request->nodes);
        if (address) {
            listed += printf(";%s %s", spare->host, address);
        } else {
            say("warning: leaving out the reducer on %s: %s", spare->host, error->text);
            child_stop(&spare->srun);
        }
    }
    putchar('\0');
    step_reply(REPLY_END, "yes");
    if (freopen("/dev/null", "w", stdout))
        while (getchar() != EOF)
            continue;
    deadline = clock_now() + END_TIME;
    for (int i = 0; i < count; i++)
        child_finish(&spares[i].srun, 0);
    for (int i = 0; i < count; i++) {
        child_finish(&spares[i].srun, deadline - clock_now());
        child_stop(&spares[i].srun);
    }
    return 0;
}
