#include "runtime/core/settings.h"

#include <stdio.h>
#include <strings.h>

#include "runtime/coll/reducer/protocol.h"
#include "runtime/membership/rendezvous/protocol.h"
#include "runtime/telemetry/recorder.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

static const char *value_of(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int read_seconds(const char *name, int64_t *value, struct error *error)
{
    const char *text = value_of(name);
    if (!text)
        return 0;
    /* strtod() would follow the program's locale. */
    int64_t nanoseconds = 0, unit = SECOND;
    const char *at = text;
    for (; *at >= '0' && *at <= '9' && at - text < 9; at++)
        nanoseconds = nanoseconds * 10 + (*at - '0') * SECOND;
    if (*at == '.')
        for (at++; *at >= '0' && *at <= '9'; at++)
            nanoseconds += (*at - '0') * (unit /= 10);
    if (*at || !strpbrk(text, "0123456789"))
        return error_set(error, "%s=%s is not a number of seconds", name, text);
    *value = nanoseconds;
    return 0;
}

static int read_text(const char *name, char *value, size_t size, struct error *error)
{
    const char *text = value_of(name);
    if (text && (size_t)snprintf(value, size, "%s", text) >= size)
        return error_set(error, "%s is longer than %zu characters", name, size - 1);
    return 0;
}

int settings_find_transport(const char *source, const char *text, int *index, struct error *error)
{
    *index = -1;
    if (!text || !*text || strcasecmp(text, "auto") == 0)
        return 0;
    error_format(error, "%s%s is not one of auto", source, text);
    while (transports[++*index]) {
        if (strcasecmp(text, transports[*index]->name) == 0)
            return 0;
        error_format(error, "%s, %s", error->text, transports[*index]->name);
    }
    return -1;
}

/* The innermost launcher knows: torchrun and mpirun may themselves run under srun. */
static int find_job_rank(void)
{
    const char *names[] = {value_of("TORCHELASTIC_RUN_ID") ? "RANK" : "OMPI_COMM_WORLD_RANK",
                           "PMI_RANK",
                           "PMIX_RANK",
                           RANK_VARIABLE,
                           "RANK",
                           "SLURM_PROCID"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (value_of(names[i]))
            return (int)strtol(value_of(names[i]), NULL, 10);
    return -1;
}

int settings_read(struct settings *settings, const ct_group_config *config, struct error *error)
{
    const char *verbose = value_of("COLL_TOPO_VERBOSE"), *plan = value_of(LOCATION_VARIABLE);
    const struct messaging *messaging = config->reserved[0];
    *settings = (struct settings){
        .job_rank = find_job_rank(),
        .limits = {.warning = 60 * SECOND,
                   .silence = messaging || config->flags & CT_GROUP_PATIENT ? 0 : 120 * SECOND,
                   .deadline = (int64_t)(MIN(config->deadline, 1e9) * SECOND),
                   .start = 600 * SECOND},
        .transport.no_slower_path = messaging || config->flags & CT_GROUP_NO_SLOWER_FABRIC,
        .messaging = messaging,
        .has_reducers = value_of(REDUCERS_VARIABLE) != NULL,
        .verbose = verbose && strcmp(verbose, "0") != 0};
    location_init(&settings->location);
    /* The plan only makes things faster, so one that cannot be read stops nothing. */
    if (plan && location_decode(&settings->location, plan, error) < 0 && settings->job_rank <= 0)
        say("warning: running without the plan: %s", error->text);
    if (read_text(NICS_VARIABLE, settings->nics, sizeof settings->nics, error) < 0 ||
        read_text(REPORT_VARIABLE, settings->report, sizeof settings->report, error) < 0 ||
        settings_find_transport("COLL_TOPO_TRANSPORT=", getenv("COLL_TOPO_TRANSPORT"),
                                &settings->transport.index, error) < 0 ||
        read_seconds("COLL_TOPO_TIMEOUT", &settings->limits.silence, error) < 0 ||
        read_seconds("COLL_TOPO_TIMEOUT", &settings->limits.start, error) < 0 ||
        read_seconds("COLL_TOPO_DEADLINE", &settings->limits.deadline, error) < 0 ||
        read_seconds("COLL_TOPO_WARN_AFTER", &settings->limits.warning, error) < 0)
        return -1;
    if (settings->limits.start == 0)
        settings->limits.start = INT64_MAX / 4;
    return 0;
}
