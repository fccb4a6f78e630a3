/* Makes a group in phases. After each, the ranks compare notes, so that they fail together. */
#include <stdlib.h>
#include <unistd.h>

#include "runtime/group/lanes/collectives.h"
#include "runtime/group/life.h"
#include "runtime/report/recorder.h"
#include "runtime/verbs/verbs.h"

/* Where settings could differ, all ranks take rank 0's. */
struct note {
    int32_t status;
    int32_t transport;
    int32_t reports;
    struct time_limits limits;
    struct selection selection;
};

struct setup {
    ct_group *group;
    struct card card;
    struct card *cards;
    struct note *notes;
    ct_status status;
    struct error *error; /* until the ranks have compared notes, what follows "rank 3 (n2) " */
    bool reports;
    struct verbs_result verbs;
};

static int allgather(struct setup *setup, const void *mine, void *all, size_t bytes)
{
    const ct_group_config *config = &setup->group->config;
    if (config->allgather(config->context, mine, all, bytes) == 0)
        return 0;
    setup->status = CT_ERROR_PEER;
    return error_set(setup->error, "the all-gather that starts it failed");
}

/* The cards have done their work, or never will, so the reasons travel in their place. */
static int share_reason(struct setup *setup, int culprit)
{
    _Static_assert(sizeof(struct error) <= sizeof(struct card), "a reason fits in a card");
    ct_group *group = setup->group;
    struct error mine = {""}, *all = (struct error *)setup->cards;
    if (culprit == group->config.rank)
        error_format(&mine, "rank %d (%s) %s", culprit, group->settings.seat.host,
                     setup->error->text);
    if (allgather(setup, &mine, all, sizeof mine) < 0)
        return -1;
    setup->status = (ct_status)setup->notes[culprit].status;
    return error_set(setup->error, "%.*s", (int)sizeof mine.text - 1, all[culprit].text);
}

/* `result` is that of this rank's last phase. */
static int compare_notes(struct setup *setup, int result)
{
    ct_group *group = setup->group;
    struct note mine;
    memset(&mine, 0, sizeof mine);
    mine.status = result == 0 ? CT_OK : setup->status;
    mine.transport = group->settings.transport;
    mine.reports = group->settings.report[0] != '\0';
    mine.limits = group->settings.limits;
    mine.selection = group->selection;
    if (allgather(setup, &mine, setup->notes, sizeof mine) < 0)
        return -1;
    for (int rank = 0; rank < group->config.size; rank++)
        if (setup->notes[rank].status != CT_OK)
            return share_reason(setup, rank);
    group->settings.transport = (enum transport_wish)setup->notes[0].transport;
    group->settings.limits = setup->notes[0].limits;
    group->selection = setup->notes[0].selection;
    setup->reports = setup->notes[0].reports;
    return 0;
}

static int blame_environment(struct setup *setup)
{
    setup->status = CT_ERROR_ARGUMENT;
    return error_prefix(setup->error, "has a bad setting: ");
}

static int prepare(struct setup *setup, const struct settings *settings)
{
    ct_group *group = setup->group;
    if (settings)
        group->settings = *settings;
    else if (settings_read(&group->settings, &group->config, setup->error) < 0)
        return blame_environment(setup);
    card_init(&setup->card, &group->settings.seat, group->settings.nics);
    setup->card.job_rank = group->settings.job_rank;
    group->switchboard = switchboard_create(&setup->card.contact, setup->error);
    return group->switchboard ? 0 : -1;
}

static int introduce(struct setup *setup)
{
    ct_group *group = setup->group;
    struct error *error = setup->error;
    group->roster = roster_create(setup->cards, group->config.rank, group->config.size,
                                  &group->settings.seat, error);
    if (!group->roster || health_init(&group->health, group->roster, error) < 0 ||
        switchboard_open(group->switchboard, &group->health, error) < 0)
        return -1;
    group->segment = segment_create(group->roster, group->switchboard, error);
    return group->segment ? 0 : -1;
}

/* Every rank comes to the same conclusion here, so it needs no notes. */
static int choose_network(struct setup *setup)
{
    ct_group *group = setup->group;
    enum transport_wish wish = group->settings.transport;
    if (group->roster->hierarchy->host_count == 1 || wish == TRANSPORT_TCP)
        return 0;
    setup->verbs = verbs_open(group->roster, &group->config);
    if (setup->verbs.outcome == VERBS_READY) {
        group->verbs = setup->verbs.verbs;
        group->roster->hierarchy->rail_count = setup->verbs.rail_count;
        return 0;
    }
    bool unusable = setup->verbs.outcome == VERBS_UNUSABLE;
    if (wish == TRANSPORT_VERBS || (unusable && group->config.flags & CT_GROUP_NO_SLOWER_FABRIC)) {
        setup->status = CT_ERROR_UNSUPPORTED;
        return error_set(setup->error, "%s", setup->verbs.cause.text);
    }
    if (unusable && group->config.rank == 0)
        say("using TCP instead of RDMA: %s", setup->verbs.cause.text);
    return 0;
}

static double rail_mbit(const struct setup *setup)
{
    if (setup->group->verbs)
        return setup->verbs.rail_mbit;
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (roster_rail(setup->group->roster, 0, rail))
            return roster_rail(setup->group->roster, 0, rail)->mbit;
    return 0;
}

static int start(struct setup *setup)
{
    ct_group *group = setup->group;
    struct error *error = setup->error;
    if (group->config.rank == 0 &&
        selection_init(&group->selection, group->verbs ? NETWORK_RDMA : NETWORK_TCP,
                       rail_mbit(setup), error) < 0)
        return blame_environment(setup);
    if (segment_map(group->segment, group->switchboard, error) < 0)
        return -1;
    group->monitor =
        monitor_create(group->switchboard, &group->health, &group->settings.limits, error);
    if (group->monitor)
        group->collectives = collectives_create(group, error);
    return group->collectives ? 0 : -1;
}

static void describe(const ct_group *group)
{
    const struct roster *roster = group->roster;
    const struct hierarchy *hierarchy = roster->hierarchy;
    if (group->settings.verbose)
        say("%d ranks on %d hosts, over %s on %d rails", roster->size, hierarchy->host_count,
            group_transport_name(group), hierarchy->host_count > 1 ? hierarchy->rail_count : 0);
    for (int host = 0; host < hierarchy->host_count && !group->verbs; host++) {
        for (int rail = 0; rail < roster->rail_count; rail++) {
            if (roster->hosts[host].rails[rail] < 0) {
                say("warning: %s has no interface on rail %d; using its other rails",
                    roster->hosts[host].name, rail);
                return;
            }
        }
    }
}

static int set_up(struct setup *setup, const struct settings *settings)
{
    ct_group *group = setup->group;
    if (compare_notes(setup, prepare(setup, settings)) < 0 ||
        allgather(setup, &setup->card, setup->cards, sizeof setup->card) < 0 ||
        compare_notes(setup, introduce(setup)) < 0 || choose_network(setup) < 0 ||
        compare_notes(setup, start(setup)) < 0)
        return -1;
    if (setup->reports)
        group->recorder = recorder_create(group, group->settings.report);
    if (group->config.rank == 0)
        describe(group);
    group_enlist(group);
    return 0;
}

ct_status group_create(const ct_group_config *config, const struct settings *settings,
                       ct_group **group, struct error *error)
{
    struct setup setup = {.group = malloc(sizeof *setup.group),
                          .cards = calloc(config->size, sizeof *setup.cards),
                          .notes = calloc(config->size, sizeof *setup.notes),
                          .status = CT_ERROR_SYSTEM,
                          .error = error};
    if (setup.group)
        *setup.group = (ct_group){.config = *config,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .device_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .requests.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .owner = getpid()};
    int result = setup.group && setup.cards && setup.notes ? set_up(&setup, settings)
                                                           : error_no_memory(error);
    free(setup.cards);
    free(setup.notes);
    if (result < 0) {
        group_destroy(setup.group);
        error_prepend(error, "cannot make the group: ");
    }
    *group = result < 0 ? NULL : setup.group;
    return result < 0 ? setup.status : CT_OK;
}
