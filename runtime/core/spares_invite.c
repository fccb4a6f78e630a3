/* The first rank calls the reducers, and relays the all-gather that makes the team with them. */
#include <errno.h>

#include "runtime/core/spares.h"
#include "runtime/membership/rendezvous/client.h"

#define ANSWER_TIME (3 * SECOND)

/* A reducer that dies while the team is made is left out of the next. */
#define ATTEMPTS 3

struct relay {
    ct_group *team;
    struct {
        int count, step_hosts;
    } news;
    /* The first rank's. */
    char *text;
    int listed;
    struct listed {
        const char *host, *secret, *addresses; /* the last is NULL once it is left out */
        int fd;
    } reducers[MAX_REDUCERS];
};

static int share(ct_group *team, void *data, size_t bytes)
{
    struct call call = {BROADCAST, CT_UINT8, .count = bytes, .input = data, .output = data};
    return team_submit(team, &call, NULL, &(struct error){""}) == CT_OK ? 0 : -1;
}

static void read_list(struct relay *relay)
{
    const char *value = getenv(REDUCERS_VARIABLE);
    char *rest = relay->text = strdup(value ? value : "");
    relay->news.step_hosts = rest ? (int)strtol(strsep(&rest, ";"), NULL, 10) : 0;
    for (char *entry; relay->listed < MAX_REDUCERS && (entry = strsep(&rest, ";"));) {
        struct listed *reducer = &relay->reducers[relay->listed];
        reducer->host = strsep(&entry, " ");
        reducer->secret = strsep(&entry, " ");
        reducer->addresses = entry;
        reducer->fd = -1;
        relay->listed += entry && strlen(reducer->secret) == SECRET_LENGTH;
    }
}

static void leave_out(struct listed *reducer)
{
    say("warning: leaving out the reducer on %s: %s", reducer->host, descriptor_strerror(errno));
    descriptor_close(&reducer->fd);
    reducer->addresses = NULL;
}

#define FOR_EACH_REDUCER(reducer, relay)                                                           \
    for (__typeof__(&(relay)->reducers[0]) reducer = (relay)->reducers;                            \
         (reducer) < (relay)->reducers + (relay)->listed; (reducer)++)                             \
        if ((reducer)->addresses)

static void call_reducers(struct relay *relay)
{
    int rank = relay->team->members.size;
    relay->news.count = 0;
    FOR_EACH_REDUCER (reducer, relay) {
        reducer->fd = endpoints_greet(reducer->addresses, reducer->secret, SECRET_LENGTH,
                                      &(char){0}, 1, ANSWER_TIME);
        if (reducer->fd < 0)
            leave_out(reducer);
        relay->news.count += reducer->fd >= 0;
    }
    FOR_EACH_REDUCER (reducer, relay) {
        struct invitation invitation = {rank++, relay->team->members.size + relay->news.count,
                                        relay->team->members.size};
        /* A failure shows in the first all-gather. */
        descriptor_write(reducer->fd, &invitation, sizeof invitation, clock_now() + ANSWER_TIME);
    }
}

static bool exchange_with_reducers(struct relay *relay, char *all, size_t bytes)
{
    int64_t deadline = clock_now() + SPARES_LIMITS.start;
    char *part = all + relay->team->members.size * bytes;
    FOR_EACH_REDUCER (reducer, relay) {
        if (descriptor_read(reducer->fd, part, bytes, deadline) < 0) {
            leave_out(reducer);
            return false;
        }
        part += bytes;
    }
    FOR_EACH_REDUCER (reducer, relay)
        if (descriptor_write(reducer->fd, all, part - all, deadline) < 0) {
            leave_out(reducer);
            return false;
        }
    return true;
}

static int relay_allgather(void *context, const void *mine, void *all, size_t bytes)
{
    struct relay *relay = context;
    ct_group *team = relay->team;
    struct call call = {ALLGATHER, CT_UINT8, .count = bytes, .input = mine, .output = all};
    if (team_submit(team, &call, NULL, &(struct error){""}) != CT_OK)
        return -1;
    char whole = (char)(team->members.rank == 0 && exchange_with_reducers(relay, all, bytes));
    if (share(team, &whole, 1) < 0 || !whole) {
        relay->news.count = -1;
        return -1;
    }
    return share(team, (char *)all + team->members.size * bytes, relay->news.count * bytes);
}

/* Reducers are outside MPI, and their team is none of the user's business. */
static struct settings settings_with_reducers(const struct world *world)
{
    struct settings settings = world->settings;
    if (settings.transport.index >= 0 && transports[settings.transport.index]->needs_caller)
        settings.transport.index = -1;
    settings.messaging = NULL;
    settings.includes_reducers = true;
    settings.limits = SPARES_LIMITS;
    settings.report[0] = '\0';
    settings.verbose = settings.has_reducers = false;
    return settings;
}

static bool has_failed(void *team)
{
    return health_status(&((ct_group *)team)->health) != CT_OK;
}

ct_group *spares_invite(ct_group *team, int *step_hosts)
{
    struct relay relay = {.team = team};
    struct settings settings = settings_with_reducers(team->world);
    struct error error = {""};
    ct_group *made = NULL;
    if (team->members.rank == 0)
        read_list(&relay);
    for (int attempt = 0; attempt == 0 || (relay.news.count < 0 && attempt < ATTEMPTS); attempt++) {
        call_reducers(&relay);
        if (share(team, &relay.news, sizeof relay.news) < 0 || relay.news.count == 0)
            break;
        ct_group_config config = {team->members.rank, team->members.size + relay.news.count,
                                  relay_allgather, .context = &relay};
        team_create(&config, &settings, &(struct team_start){{has_failed, team}, .afresh = true},
                    &made, &error);
        FOR_EACH_REDUCER (reducer, &relay)
            descriptor_close(&reducer->fd);
    }
    if (!made && relay.news.count != 0 && team->members.rank == 0)
        say("warning: going on without reducers: %s", error.text);
    FOR_EACH_REDUCER (reducer, &relay)
        descriptor_close(&reducer->fd);
    free(relay.text);
    *step_hosts = relay.news.step_hosts;
    return made;
}
