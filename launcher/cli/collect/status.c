/* A step's collector runs beside its srun. Where that is another host, we get there by a step of
 * the job, so it is Slurm that decides who may look. */
#include <ctype.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

#include "launcher/cli/collect/query.h"
#include "launcher/cli/flags.h"
#include "launcher/cli/report/report.h"
#include "launcher/slurm/commands.h"
#include "launcher/slurm/protocol.h"
#include "runtime/telemetry/document.h"
#include "topo/base/array.h"

#define REMOTE_TIME_LIMIT (30 * SECOND)
#define DOCUMENT_START "{\n  \"version\""
#define DOCUMENT_END "\n}\n"

struct job {
    int64_t id;
    uid_t owner;
    char batch_host[256], submit_host[256];
};

static int find_job(struct job *job, const char *name, struct error *error)
{
    struct child squeue = {0};
    char jobs[64], id[32], owner[32], state[32];
    snprintf(jobs, sizeof jobs, "--jobs=%s", name);
    const char *const options[] = {
        "--noheader", jobs, "--Format=JobID:32,UserID:32,State:32,AllocNodes:256,BatchHost:256",
        NULL};
    int result = slurm_ask(&squeue, &(struct slurm){0}, "squeue", options, error);
    if ((result < 0 && strstr(error->text, "Invalid job id")) ||
        (result == 0 && sscanf(squeue.text, "%31s %31s %31s %255s %255s", id, owner, state,
                               job->submit_host, job->batch_host) < 4))
        result = error_set(error,
                           "Slurm has no running job %s; for one that has ended, see "
                           "coll-topo report",
                           name);
    else if (result == 0 && strcmp(state, "RUNNING") != 0)
        result = error_set(error, "job %s is not running, but %s", name, state);
    child_stop(&squeue);
    if (result < 0)
        return -1;
    job->id = strtoll(id, NULL, 10);
    job->owner = strtoul(owner, NULL, 10);
    return 0;
}

/* Root then handles what the job's processes wrote with no more rights than they have. Its own
 * variables must not reach the owner's step. */
static int become_owner(const struct job *job, struct error *error)
{
    if (getuid() == job->owner)
        return 0;
    if (geteuid() != 0)
        return error_set(error, "job %" PRId64 " is not yours; only its owner and root may see it",
                         job->id);
    static const char *const kept[] = {"PATH", "SLURM_CONF", "SLURM_CONF_SERVER"};
    const char *values[ARRAY_LENGTH(kept)];
    for (size_t i = 0; i < ARRAY_LENGTH(kept); i++)
        values[i] = getenv(kept[i]);
    clearenv();
    for (size_t i = 0; i < ARRAY_LENGTH(kept); i++)
        if (values[i])
            setenv(kept[i], values[i], 1);
    const struct passwd *user = getpwuid(job->owner);
    if (!user || chdir("/") < 0 || initgroups(user->pw_name, user->pw_gid) < 0 ||
        setgid(user->pw_gid) < 0 || setuid(job->owner) < 0)
        return error_set(error, "cannot become user %u, who owns job %" PRId64, job->owner,
                         job->id);
    return 0;
}

/* These two return the collectors' answers, which the caller frees, or NULL. */
static char *ask_here(const struct job *job)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    query_collectors(job->id, out);
    if (fclose(out) == 0 && length)
        return text;
    free(text);
    return NULL;
}

static char *ask_batch_host(const struct job *job)
{
    static const char *const options[] = {"--overlap",
                                          "--nodes=1",
                                          "--ntasks=1",
                                          "--mpi=none",
                                          "--gres=none",
                                          "--prolog=none",
                                          "--epilog=none",
                                          "--input=none",
                                          "--cpu-bind=none",
                                          "--chdir=/",
                                          "--immediate=10",
                                          "--quiet",
                                          "--job-name=coll-topo-status"};
    struct arguments arguments = {0};
    struct child srun = {0};
    char id[24];
    if (!job->batch_host[0] || strcmp(job->batch_host, "n/a") == 0)
        return NULL;
    snprintf(id, sizeof id, "%" PRId64, job->id);
    setenv("SLURM_JOB_ID", id, 1);
    setenv(CARRIED_PROBE, "1", 1);
    slurm_command(&arguments, &(struct slurm){0}, "srun");
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++)
        arguments_add(&arguments, "%s", options[i]);
    arguments_add(&arguments, "--nodelist=%s", job->batch_host);
    arguments_add(&arguments, "%s", INSTALLED_COMMAND);
    arguments_add(&arguments, "collect");
    arguments_add(&arguments, "--ask=%s", id);
    bool answered = slurm_start(&srun, &arguments, NULL, NULL) == 0 &&
                    child_collect(&srun, REMOTE_TIME_LIMIT, NULL) == 0;
    char *text = answered ? strdup(srun.text) : NULL;
    child_stop(&srun);
    return text;
}

static bool is_of_step(const struct report *report, const char *step)
{
    const char *dot = strchr(report->job, '.');
    return !step || (dot && strtol(dot + 1, NULL, 10) == strtol(step, NULL, 10));
}

/* Returns the number of steps shown, or -1. */
static int show_answers(const char *text, const char *step, bool json, struct error *error)
{
    int shown = 0;
    for (const char *end;
         text && (text = strstr(text, DOCUMENT_START)) && (end = strstr(text, DOCUMENT_END));
         text = end) {
        struct report report;
        struct diagnosis diagnosis;
        if (report_parse(&report, text, end + strlen(DOCUMENT_END) - text, "the job's answer",
                         error) < 0)
            return -1;
        int result = diagnosis_init(&diagnosis, &report);
        if (result == 0 && is_of_step(&report, step)) {
            fputs(shown++ && !json ? "\n" : "", stdout);
            result = (json ? document_print : words_print_status)(stdout, &diagnosis);
        }
        diagnosis_release(&diagnosis);
        report_release(&report);
        if (result < 0)
            return error_no_memory(error);
    }
    return shown;
}

static int show_job(const char *name, const char *step, bool json, struct error *error)
{
    struct job job = {0};
    if (find_job(&job, name, error) < 0 || become_owner(&job, error) < 0)
        return -1;
    char *text = ask_here(&job);
    int shown = show_answers(text, step, json, error);
    free(text);
    if (shown == 0) {
        shown = show_answers(text = ask_batch_host(&job), step, json, error);
        free(text);
    }
    if (shown == 0)
        return error_set(
            error,
            "found no running step of job %s%s%s that is recorded. That takes "
            "--coll-topo=report=FILE, or the policy's \"report\". For an srun that was "
            "typed on %.64s, ask there",
            name, step ? "." : "", step ? step : "", job.submit_host);
    return shown < 0 ? -1 : 0;
}

static bool is_number(const char *text, const char *characters)
{
    return isdigit((unsigned char)*text) && !text[strspn(text, characters)] && strlen(text) < 32;
}

int command_status(int argc, char **argv)
{
    bool json = false;
    const struct flag flags[] = {
        {"json", 0, NULL, "print a report in JSON for each step", AS_SWITCH(&json)},
        {0},
    };
    const struct syntax syntax = {
        "status", "JOBID[.STEP] [OPTION...]",
        .about =
            "Shows a running job: its pace, its worst ranks and links, and any stall. The job must "
            "have a report, and be yours unless you are root.",
        .example = "coll-topo status 1234", .flags = {flags}};
    char **operands;
    int status = flags_parse(&syntax, argc, argv, &operands);
    if (status != GO_ON)
        return status;
    char *step = operands[0], *name = strsep(&step, ".");
    if (!name || operands[1] || !is_number(name, "0123456789_") ||
        (step && !is_number(step, "0123456789")))
        return cli_usage_error("status", "name one job, as in 1234, 1234_7 or 1234.0");
    struct error error;
    return show_job(name, step, json, &error) < 0 ? cli_fail(&error) : EXIT_FINE;
}
