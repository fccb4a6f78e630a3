#include "runtime/core/spares.h"

#include "topo/base/thread.h"

#define CHECK_INTERVAL (100 * MILLISECOND)

struct spares {
    struct world *world; /* the job's */
    ct_group *team;      /* of ranks and reducers; NULL once there is none */
    int first_reducer;
    char hosts[MAX_REDUCERS][HOST_NAME_SIZE]; /* of those that are not lost */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool has_thread, stopping;
};

ct_group *spares_regroup(ct_group *failed, int *first_reducer)
{
    const struct members *before = &failed->members;
    ct_group *team = NULL;
    struct error error;
    health_report(&failed->health); /* so the shrink leaves it to us to name the culprit */
    if (failed->health.culprit >= *first_reducer)
        team_shrink(failed, &team, &error);
    int ranks = 0;
    for (int rank = 0; team && rank < *first_reducer; rank++)
        ranks += peers_find(team->members.peers, before->peers->ids[before->peer_of[rank]]) >= 0;
    team_destroy(failed);
    *first_reducer = ranks;
    if (team && ranks > 0 && ranks < team->members.size)
        return team;
    team_destroy(team);
    return NULL;
}

static void adopt_team(struct spares *spares)
{
    struct reducer_pool *pool = &spares->world->reducers;
    ct_group *team = spares->team;
    progress_lock(world_progress(spares->world));
    pool->is_open = team && pool_adopt_team(pool, &team->world->worker, &team->health) == 0;
    progress_unlock(world_progress(spares->world));
}

static bool has_withdrawn(void *pool)
{
    return pool_works(pool) || pool_withdraw(pool);
}

static void drop_team(struct spares *spares)
{
    struct progress *progress = world_progress(spares->world);
    progress_lock(progress);
    progress_wait(progress, has_withdrawn, &spares->world->reducers, (struct idle_work){0});
    pool_drop_team(&spares->world->reducers);
    progress_unlock(progress);
}

static bool await_failure(struct spares *spares)
{
    pthread_mutex_lock(&spares->lock);
    while (!spares->stopping && health_status(&spares->team->health) == CT_OK)
        condition_wait(&spares->wake, &spares->lock, clock_now() + CHECK_INTERVAL);
    bool failed = !spares->stopping;
    pthread_mutex_unlock(&spares->lock);
    return failed;
}

static void warn_of_losses(struct spares *spares)
{
    const struct reducer_pool *pool = &spares->world->reducers;
    for (int i = 0; i < pool->count; i++)
        if (*spares->hosts[i] &&
            (!spares->team || peers_find(spares->team->members.peers, pool->processes[i]) < 0)) {
            say("warning: lost the reducer on %s; going on without it", spares->hosts[i]);
            *spares->hosts[i] = '\0';
        }
}

static void *keep_joined(void *argument)
{
    struct spares *spares = argument;
    while (spares->team && await_failure(spares)) {
        bool warns = spares->team->members.rank == 0 &&
                     spares->team->health.culprit >= spares->first_reducer;
        drop_team(spares);
        spares->team = spares_regroup(spares->team, &spares->first_reducer);
        adopt_team(spares);
        if (warns)
            warn_of_losses(spares);
    }
    return NULL;
}

static void list_reducers(struct spares *spares)
{
    const struct members *members = &spares->team->members;
    struct reducer_pool *pool = &spares->world->reducers;
    pool->count = members->size - spares->first_reducer;
    for (int i = 0; i < pool->count; i++) {
        int peer = members->peer_of[spares->first_reducer + i];
        pool->processes[i] = members->peers->ids[peer];
        memcpy(spares->hosts[i], peers_host_name(members->peers, peer), HOST_NAME_SIZE);
        pool->locations[i] = members->peers->locations[members->peers->host_of[peer]];
    }
}

static void tell_weights(const struct spares *spares)
{
    const struct reducer_pool *pool = &spares->world->reducers;
    for (int i = 0; i < pool->count; i++)
        say("the reducer on %s counts as %.3g hosts", spares->hosts[i], pool->weights[i]);
}

static void close_pool(struct spares *spares)
{
    drop_team(spares);
    team_destroy(spares->team);
    spares->team = NULL;
    adopt_team(spares);
}

void spares_join(ct_group *team)
{
    struct world *world = team->world;
    struct spares *spares = world->spares = malloc(sizeof *spares);
    int step_hosts = 0;
    if (!spares) {
        health_fail_here(&team->health, "is out of memory");
        return;
    }
    *spares = (struct spares){world, spares_invite(team, &step_hosts), team->members.size,
                              .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    if (!spares->team)
        return;
    list_reducers(spares);
    adopt_team(spares);
    bool helps = spares_weigh(team, spares->team->members.peers);
    world->reducers.host_count = MAX(world->reducers.host_count, step_hosts);
    world->reducers.version++;
    if (helps && world->settings.verbose && team->members.rank == 0)
        tell_weights(spares);
    spares->has_thread =
        helps && thread_start(&spares->thread, "ct-spares", keep_joined, spares, NULL) == 0;
    if (helps && !spares->has_thread)
        health_fail_here(&spares->team->health, "cannot start a thread");
    if (!spares->has_thread)
        close_pool(spares);
}

void spares_leave(struct spares *spares)
{
    if (!spares)
        return;
    pthread_mutex_lock(&spares->lock);
    spares->stopping = true;
    pthread_cond_signal(&spares->wake);
    pthread_mutex_unlock(&spares->lock);
    if (spares->has_thread)
        pthread_join(spares->thread, NULL);
    close_pool(spares);
    free(spares);
}
