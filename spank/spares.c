#include "spank/spares.h"

#include <inttypes.h>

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

void spares_choose_hosts(struct arguments *request)
{
    static const char *const users[] = {"nodelist", "nodefile", "exclude", "relative",
                                        "constraint"};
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
    helper_pass_option(request, "nodes");
    helper_pass_option(request, "chdir");
    free(job);
    if (helper_ask(&helper, &(struct child_setup){.arguments = request}, 2 * probe_time_limit(),
                   &error) < 0)
        say("%s, so Slurm chooses the hosts", error.text);
    else if (helper_reply(&helper, REPLY_NODELIST, NULL))
        option_set("nodelist", helper_reply(&helper, REPLY_NODELIST, NULL));
    child_stop(&helper);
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
    arguments_add(&request, "--spares=%s", list);
    arguments_add(&request, "--nodes=%u", hosts);
    arguments_add(&request, "--time-limit=%" PRId64, time_limit / 10 * 9);
    if (getenv("SLURM_JOB_PARTITION"))
        arguments_add(&request, "--partition=%s", getenv("SLURM_JOB_PARTITION"));
    /* Most of the range is left to this srun and to others. */
    if (ports && ports[0])
        arguments_add(&request, "--most-steps=%d", (ports[1] - ports[0] + 1) / 4 / PORTS_OF_A_STEP);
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
