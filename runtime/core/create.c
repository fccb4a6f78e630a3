/* Makes a team of processes that can all-gather. They first look for a world that they all are in.
 */
#include <sys/random.h>

#include "runtime/core/spares.h"

/* Change it with anything that ranks send each other. Its bytes differ, so it also tells the byte
 * order. */
#define PROTOCOL 0x43540006

struct __attribute__((packed)) introduction {
    uint64_t process;
    uint32_t protocol;
};

/* Where settings could differ, all ranks take rank 0's. */
struct leader_settings {
    struct team_terms terms;
    struct transport_setting transport;
};

struct setup {
    struct bootstrap bootstrap;
    const ct_group_config *config;
    struct team_start start;
    struct settings settings;
    struct leader_settings leader;
    struct context *context;
    uint64_t *ids;
    int *peer_of;
    struct world *world;
    bool has_founded;
};

static int blame_environment(struct bootstrap *bootstrap)
{
    bootstrap->status = CT_ERROR_ARGUMENT;
    return error_prefix(bootstrap->error, "has a bad setting: ");
}

static int prepare(struct setup *setup, const struct settings *given)
{
    const ct_group_config *config = setup->config;
    struct error *error = setup->bootstrap.error;
    struct team_terms *terms = &setup->leader.terms;
    if (given)
        setup->settings = *given;
    if ((!given && settings_read(&setup->settings, config, error) < 0) ||
        (config->rank == 0 && selection_read(&terms->selection, error) < 0))
        return blame_environment(&setup->bootstrap);
    if (setup->settings.messaging && setup->settings.transport.index < 0 &&
        settings_find_transport("COLL_TOPO_TUNING: the transport ",
                                terms->selection.under_mpi.transport,
                                &setup->settings.transport.index, error) < 0)
        return blame_environment(&setup->bootstrap);
    terms->limits = setup->settings.limits;
    terms->selection.has_reducers = setup->settings.has_reducers;
    terms->verbose = setup->settings.verbose;
    terms->records = setup->settings.report[0] != '\0';
    setup->leader.transport = setup->settings.transport;
    setup->ids = calloc(config->size, sizeof *setup->ids);
    setup->peer_of = calloc(config->size, sizeof *setup->peer_of);
    if (!setup->ids || !setup->peer_of)
        return error_set(error, "is out of memory");
    if (getrandom(&terms->id, sizeof terms->id, 0) < 0)
        return error_set(error, "cannot get random numbers");
    terms->id |= 1;
    return (setup->context = context_acquire(error)) ? 0 : -1;
}

static int introduce(struct setup *setup, const struct settings *given)
{
    struct bootstrap *bootstrap = &setup->bootstrap;
    int result = prepare(setup, given);
    struct introduction introduction = {result == 0 ? setup->context->monitor.manager.id : 0,
                                        PROTOCOL};
    if (bootstrap_exchange(bootstrap, result, &introduction, sizeof introduction) < 0)
        return -1;
    for (int rank = 0; rank < setup->config->size; rank++) {
        bootstrap_note(bootstrap, rank, &introduction, sizeof introduction);
        setup->ids[rank] = introduction.process;
        if (introduction.protocol != PROTOCOL)
            return error_set(bootstrap->error, "rank %d runs another release of libcolltopo", rank);
    }
    if (bootstrap_broadcast(bootstrap, 0, &setup->leader, sizeof setup->leader) < 0)
        return -1;
    setup->settings.limits = setup->leader.terms.limits;
    setup->settings.transport = setup->leader.transport;
    return 0;
}

static int find_world(struct setup *setup)
{
    int size = setup->config->size;
    setup->world = world_find(setup->context, &setup->settings, setup->ids, size, setup->peer_of);
    uint64_t own = setup->world ? setup->world->id : 0, other = own;
    if (bootstrap_exchange(&setup->bootstrap, 0, &own, sizeof own) < 0)
        return -1;
    for (int rank = 0; rank < size && other == own; rank++)
        bootstrap_note(&setup->bootstrap, rank, &other, sizeof other);
    if (other != own) {
        world_release(setup->world);
        setup->world = NULL;
    }
    return 0;
}

static int found_world(struct setup *setup)
{
    for (int rank = 0; rank < setup->config->size; rank++)
        setup->peer_of[rank] = rank;
    setup->world = world_create(setup->context, &setup->bootstrap, &setup->settings,
                                setup->leader.terms.id, setup->ids, setup->start.interruption);
    setup->has_founded = true;
    setup->context = NULL;
    setup->ids = NULL;
    return setup->world ? 0 : -1;
}

/* The caller's all-gather may have failed on some ranks only. Under MPI that ends the job. */
static int confirm(struct setup *setup, ct_group *team)
{
    if (!setup->has_founded || team->members.size == 1 || setup->start.afresh ||
        setup->settings.messaging)
        return 0;
    setup->bootstrap.status =
        sessions_confirm(watch_sessions(team->watch), SESSION_JOIN, setup->config->idle,
                         setup->config->context, setup->bootstrap.error);
    return setup->bootstrap.status == CT_OK ? 0 : -1;
}

static ct_group *set_up(struct setup *setup, const struct settings *given)
{
    const ct_group_config *config = setup->config;
    struct bootstrap *bootstrap = &setup->bootstrap;
    if (introduce(setup, given) < 0 || (!setup->start.afresh && find_world(setup) < 0) ||
        (!setup->world && found_world(setup) < 0))
        return NULL;
    uint64_t board = 0;
    ct_group *team = team_assemble(setup->world, &setup->leader.terms, setup->peer_of, config->size,
                                   setup->settings.report, &board, bootstrap->error);
    setup->world = NULL;
    setup->peer_of = NULL;
    if (bootstrap_exchange(bootstrap, team ? 0 : -1, &board, sizeof board) < 0 || !team ||
        confirm(setup, team) < 0) {
        team_destroy(team);
        return NULL;
    }
    bootstrap_note(bootstrap, team_board_holder(team), &board, sizeof board);
    team_open(team, board,
              (struct idle_work){config->idle, config->context, setup->settings.messaging != NULL});
    return team;
}

/* It takes a team of its own, so that the user's starts with no calls made or recorded. */
static void join_reducers(const struct setup *setup, const ct_group *team)
{
    const struct selection *selection = &team->runner.selection;
    if (!setup->has_founded || !selection->has_reducers || selection->reproducible ||
        team->members.hierarchy->host_count < 3)
        return;
    struct settings settings = setup->settings;
    settings.report[0] = '\0';
    settings.verbose = settings.has_reducers = false;
    ct_group *own;
    if (team_create(setup->config, &settings,
                    &(struct team_start){.interruption = setup->start.interruption}, &own,
                    &(struct error){""}) != CT_OK)
        return;
    spares_join(own);
    team_destroy(own);
}

ct_status team_create(const ct_group_config *config, const struct settings *settings,
                      const struct team_start *start, ct_group **team, struct error *error)
{
    struct setup setup;
    memset(&setup, 0, sizeof setup);
    setup.config = config;
    if (start)
        setup.start = *start;
    *team = bootstrap_init(&setup.bootstrap, config, setup.settings.location.host, error) < 0
                ? NULL
                : set_up(&setup, settings);
    if (*team)
        join_reducers(&setup, *team);
    world_release(setup.world);
    context_release(setup.context);
    free(setup.bootstrap.room);
    free(setup.ids);
    free(setup.peer_of);
    if (*team)
        return CT_OK;
    error_prepend(error, "cannot make the group: ");
    return setup.bootstrap.status;
}
