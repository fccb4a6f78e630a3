/* Makes a team of a broken one's survivors, by doing the tasks that their agreement sets. */
#include "runtime/core/team.h"
#include "runtime/membership/agreement/allgather.h"
#include "runtime/membership/agreement/connectivity.h"
#include "runtime/transport/ping.h"
#include "topo/base/array.h"

#define PING_TIME (1500 * MILLISECOND) /* enough for one lost SYN */
#define LONGEST_TURN (200 * MILLISECOND)
#define MOST_SEVERED 4 /* that a rank reports */

struct shrink {
    ct_group *broken;
    struct session *session;
    struct recovery recovery;
    ct_group *made;
    ct_status status; /* of the last build, with `error` */
    struct error *error;
};

struct probe {
    struct session *session;
    struct ping pings[MOST_PARTNERS];
    int count;
    int64_t last_look, waited; /* without the time in which this process did not run */
};

static bool probe_is_over(void *argument)
{
    struct probe *probe = argument;
    int64_t now = clock_now();
    probe->waited += MIN(now - probe->last_look, LONGEST_TURN);
    probe->last_look = now;
    bool done = true;
    for (int i = 0; i < probe->count; i++)
        done &= ping_is_done(&probe->pings[i]);
    return done || probe->waited >= PING_TIME || session_task_is_futile(probe->session);
}

/* It uses the broken team's world, whose transport the new one will have too. */
static void probe_rails(struct shrink *shrink)
{
    const struct members *members = &shrink->broken->members;
    struct world *world = shrink->broken->world;
    int partners[MOST_PARTNERS];
    struct probe probe = {shrink->session, .last_look = clock_now(),
                          .count =
                              connectivity_partners(members->hierarchy, shrink->recovery.members,
                                                    members->rank, partners)};
    progress_lock(world_progress(world));
    for (int i = 0; i < probe.count; i++)
        ping_start(&probe.pings[i], &world->worker, members->peer_of[partners[i]]);
    progress_wait(world_progress(world), probe_is_over, &probe, shrink->broken->idle);
    for (int i = 0; i < probe.count; i++) {
        rail_mask unanswered = ping_end(&probe.pings[i]);
        if (unanswered)
            session_report(shrink->session, FACT_UNANSWERED, partners[i], unanswered);
    }
    for (int rank = 0, count = 0; rank < members->size && count < MOST_SEVERED; rank++) {
        if (!shrink->recovery.members[rank] ||
            !worker_is_cut_off_from(&world->worker, members->peer_of[rank]))
            continue;
        session_report(shrink->session, FACT_SEVERED, rank, 0);
        count++;
    }
    progress_unlock(world_progress(world));
}

/* The survivors get a new world, so that nothing of the failure stays with them. */
static ct_status start_afresh(struct shrink *shrink, struct oob_allgather *oob)
{
    const struct world *world = shrink->broken->world;
    ct_status status = CT_ERROR_PEER;
    error_format(shrink->error, "cannot make the group: its ranks cannot reach each other");
    if (oob_open(oob) == 0) {
        struct settings settings = world->settings;
        settings.job_rank = peers_job_rank(&world->peers, world->peers.self);
        settings.limits = shrink->broken->limits;
        ct_group_config config = {oob->index, oob->size, oob_allgather, .context = oob};
        status = team_create(&config, &settings, &(struct team_start){oob->interruption, true},
                             &shrink->made, shrink->error);
    }
    oob_close(oob);
    return status;
}

static void build(struct shrink *shrink)
{
    const struct members *members = &shrink->broken->members;
    int *ranks = calloc(shrink->recovery.size, sizeof *ranks);
    struct oob_allgather oob = {.inbox = &shrink->broken->world->inbox,
                                .members = members,
                                .ranks = ranks,
                                .attempt = shrink->recovery.round,
                                .interruption = {session_task_is_futile, shrink->session}};
    for (int rank = 0; ranks && rank < members->size; rank++) {
        oob.index = rank == members->rank ? oob.size : oob.index;
        if (shrink->recovery.members[rank])
            ranks[oob.size++] = rank;
    }
    error_format(shrink->error, "cannot make the group: out of memory");
    shrink->status = ranks ? start_afresh(shrink, &oob) : CT_ERROR_SYSTEM;
    if (shrink->status != CT_OK && !session_task_is_futile(shrink->session))
        session_report(shrink->session, FACT_FAILED, 0, 0);
    free(ranks);
}

static void run_stages(struct shrink *shrink)
{
    const struct recovery *recovery = &shrink->recovery;
    while (recovery->stage != RECOVERY_DONE) {
        if (recovery->stage == RECOVERY_PROBE && !session_task_is_futile(shrink->session))
            probe_rails(shrink);
        if (recovery->stage == RECOVERY_BUILD && !session_task_is_futile(shrink->session))
            build(shrink);
        session_finish_task(shrink->session);
        if (!recovery->committed) {
            team_destroy(shrink->made);
            shrink->made = NULL;
        }
    }
}

/* Destroying the broken team would otherwise wait for data to arrive over a last, dead rail, or
 * at a rank that has already been silent for the whole limit. */
static void drop_the_unreachable(const struct shrink *shrink)
{
    const struct members *members = &shrink->broken->members;
    struct world *world = shrink->broken->world;
    const bool *stays = shrink->recovery.members;
    bool is_cut_off = session_finds_cut_off(shrink->session, members->rank);
    progress_lock(world_progress(world));
    for (int rank = 0; rank < members->size; rank++)
        if (rank != members->rank && (!shrink->made || !stays[rank]))
            worker_drop_if_impaired(&world->worker, members->peer_of[rank],
                                    is_cut_off || session_finds_cut_off(shrink->session, rank));
    progress_unlock(world_progress(world));
}

/* An error may have named one rank, or the program may have heard only from another team. Nothing
 * else would name the others. */
static void name_the_missing(struct shrink *shrink, int named)
{
    int count = 0;
    for (int rank = 0; rank < shrink->broken->members.size; rank++)
        if (!shrink->recovery.members[rank] && rank != named && count++ < MOST_NAMED)
            say("warning: %s; going on without it", session_explain(shrink->session, rank).text);
    if (count > MOST_NAMED)
        say("warning: going on without %d more ranks", count - MOST_NAMED);
}

static ct_status explain_failure(const struct shrink *shrink)
{
    const struct members *members = &shrink->broken->members;
    if (shrink->recovery.failures < RECOVERY_ATTEMPTS) {
        *shrink->error = session_explain(shrink->session, members->rank);
        if (shrink->recovery.agreement->out_of_memory)
            return CT_ERROR_SYSTEM;
        error_prepend(shrink->error, "the others go on without rank %d: ", members->rank);
        return CT_ERROR_PEER;
    }
    if (shrink->status != CT_OK)
        return shrink->status;
    error_format(shrink->error, "cannot make the group: %s failed to",
                 members_describe(members, shrink->recovery.failed_rank).text);
    return CT_ERROR_PEER;
}

ct_status team_shrink(ct_group *broken, ct_group **team, struct error *error)
{
    struct shrink shrink = {.broken = broken, .error = error};
    int named = broken->health.reported ? broken->health.culprit : -1;
    health_report(&broken->health);
    if (!(shrink.session = sessions_shrink(watch_sessions(broken->watch), &shrink.recovery))) {
        error_format(error, "out of memory");
        return CT_ERROR_SYSTEM;
    }
    run_stages(&shrink);
    drop_the_unreachable(&shrink);
    if ((*team = shrink.made))
        shrink.made->idle = broken->idle;
    if (shrink.made && shrink.made->members.rank == 0)
        name_the_missing(&shrink, named);
    ct_status status = shrink.made ? CT_OK : explain_failure(&shrink);
    free(shrink.recovery.members);
    return status;
}
