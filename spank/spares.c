#include "spank/spares.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "spank/helper.h"
#include "spank/internals.h"
#include "topo/base/array.h"

#define END_TIME_LIMIT (10 * SECOND)
#define PORTS_OF_A_STEP 5

static struct child reducers;

enum spare_use spares_wanted(const struct settings *settings)
{
    struct spec spec;
    return settings->spec && spec_parse(&spec, settings->spec, NULL) == 0 && !spec.off
               ? spec.spares
               : SPARES_UNSET;
}

static bool starts_with(const char *word, const char *start)
{
    return !strncmp(word, start, strlen(start));
}

/* By now srun may have made up a -N from -n, and dropped an --ntasks-per-node that does not fit the
 * job's hosts. Only its command line tells what was asked. `optind` is where its options end. */
static void describe_tasks_per_node(struct arguments *request)
{
    FILE *file = fopen("/proc/self/cmdline", "re");
    char *word = NULL, own[16] = "";
    size_t size;
    bool is_open = file, value_follows = false;
    for (int i = 0; is_open && i < optind && getdelim(&word, &size, '\0', file) > 0; i++) {
        bool names_it = starts_with(word, "--ntasks-per-n") || starts_with(word, "--tasks-per");
        const char *equals = strchr(word, '=');
        if (value_follows || (names_it && equals))
            snprintf(own, sizeof own, "%s", value_follows ? word : equals + 1);
        value_follows = names_it && !equals;
        is_open = !starts_with(word, "--nodes") &&
                  !(word[0] == '-' && word[1] != '-' && strchr(word, 'N'));
    }
    if (is_open && *own)
        arguments_add(request, "--own-tasks-per-node=%s", own);
    else if (is_open && getenv("SLURM_NTASKS_PER_NODE"))
        arguments_add(request, "--job-tasks-per-node=%s", getenv("SLURM_NTASKS_PER_NODE"));
    free(word);
    if (file)
        fclose(file);
}

void spares_choose_hosts(struct arguments *request)
{
    static const char *const users[] = {"nodelist", "nodefile", "exclude", "relative",
                                        "constraint"};
    static const char *const passed[] = {"nodes", "ntasks",        "cpus-per-task", "chdir",
                                         "gpus",  "gpus-per-task", "tres-per-task"};
    struct child helper = {0};
    struct error error;
    for (size_t i = 0; i < ARRAY_LENGTH(users); i++)
        if (option_given(users[i]))
            return;
    char *job = option_value("jobid");
    if (!job || getenv("SLURM_HOSTFILE")) {
        free(job);
        return;
    }
    arguments_add(request, "--job=%s", job);
    for (size_t i = 0; i < ARRAY_LENGTH(passed); i++)
        helper_pass_option(request, passed[i]);
    describe_tasks_per_node(request);
    free(job);
    if (helper_ask(&helper, &(struct child_setup){.arguments = request}, 2 * probe_time_limit(),
                   &error) < 0) {
        say("%s, so Slurm chooses the hosts", error.text);
    } else if (helper_reply(&helper, REPLY_NODELIST, NULL)) {
        option_set("nodes", helper_reply(&helper, REPLY_NODES, NULL));
        option_set("nodelist", helper_reply(&helper, REPLY_NODELIST, NULL));
    }
    child_stop(&helper);
}

static void add_in_pieces(struct arguments *request, const char *lines)
{
    for (size_t length; *lines; lines += length) {
        length = strnlen(lines, MAX_SPARES_TEXT);
        const char *last = memrchr(lines, '\n', length);
        if (last && lines[length])
            length = last + 1 - lines;
        arguments_add(request, "%.*s", (int)length, lines);
    }
}

void spares_start(spank_t spank, const struct settings *settings, const char *list, uint32_t hosts,
                  int64_t time_limit)
{
    const slurm_conf_t *site = site_configuration();
    const uint16_t *ports = site ? site->srun_port_range : NULL;
    struct arguments request = {0};
    struct error error;
    uint32_t job = 0;
    spank_get_item(spank, S_JOB_ID, &job);
    helper_request(&request, "reducers", settings);
    arguments_add(&request, "--job=%u", job);
    arguments_add(&request, "--nodes=%u", hosts);
    arguments_add(&request, "--time-limit=%" PRId64, time_limit / 10 * 9);
    if (getenv("SLURM_JOB_PARTITION"))
        arguments_add(&request, "--partition=%s", getenv("SLURM_JOB_PARTITION"));
    /* Most of the range is left to this srun and to others. */
    if (ports && ports[0])
        arguments_add(&request, "--most-steps=%d", (ports[1] - ports[0] + 1) / 4 / PORTS_OF_A_STEP);
    add_in_pieces(&request, list);
    if (helper_ask(&reducers, &(struct child_setup){.arguments = &request, .until_stopped = true},
                   time_limit, &error) < 0) {
        say("warning: going on without reducers: %s", error.text);
        child_stop(&reducers);
    } else if (helper_reply(&reducers, REPLY_VARIABLE, NULL)) {
        setenv(CARRIED_REDUCERS, helper_reply(&reducers, REPLY_VARIABLE, NULL), 1);
    }
    arguments_clear(&request);
}

void spares_stop(void)
{
    child_finish(&reducers, END_TIME_LIMIT);
    child_stop(&reducers);
}
