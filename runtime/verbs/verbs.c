/* Opening a group's rails. Every step ends in a vote, so all ranks go on or all give up. */
#include "runtime/verbs/setup/probe.h"
#include "runtime/verbs/setup/survey.h"
#include "runtime/verbs/setup/vote.h"
#include "topo/base/array.h"

struct opening {
    const struct roster *roster;
    const ct_group_config *group;
    struct verbs *verbs;
    struct survey survey;
    struct probe probe;
    struct ballot *ballots;
    union rank_data {
        struct netif_list ports;
        struct probe_offer offer;
    } * gathered; /* room for each rank's */
    struct error *cause;
};

static enum verbs_outcome cast(struct opening *opening, struct ballot mine)
{
    if (mine.outcome != VERBS_READY)
        ballot_explain(&mine, opening->cause);
    return vote(opening->roster, opening->group, &mine, opening->ballots, opening->cause);
}

static int confirm(struct opening *opening, int status, struct ballot mine)
{
    mine.outcome = status == 0 ? VERBS_READY : VERBS_UNUSABLE;
    return cast(opening, mine) == VERBS_READY ? 0 : -1;
}

static int gather(struct opening *opening, const void *mine, size_t bytes)
{
    return vote_gather(opening->group, mine, opening->gathered, bytes, opening->cause);
}

static int allocate(struct opening *opening)
{
    int size = opening->roster->size;
    opening->gathered = calloc(size, sizeof *opening->gathered);
    opening->verbs = calloc(1, sizeof *opening->verbs);
    if (!opening->gathered || !opening->verbs || !opening->ballots)
        return error_no_memory(opening->cause);
    pthread_mutex_init(&opening->verbs->registry.lock, NULL);
    opening->verbs->rails_of = calloc(size, sizeof(rail_mask));
    return opening->verbs->rails_of ? 0 : error_no_memory(opening->cause);
}

static enum verbs_outcome find_ports(struct opening *opening)
{
    enum verbs_outcome own = survey_open(&opening->survey, &opening->roster->seat, opening->cause);
    if (own == VERBS_READY &&
        (allocate(opening) < 0 || traffic_policy_read(&opening->verbs->policy, opening->cause) < 0))
        own = VERBS_UNUSABLE;
    return cast(opening, (struct ballot){.outcome = own, .planned = opening->survey.planned});
}

static int assign_rails(struct opening *opening)
{
    bool planned = true;
    for (int rank = 0; rank < opening->roster->size; rank++)
        planned &= opening->ballots[rank].planned;
    if (planned) {
        survey_follow_plan(&opening->survey, opening->verbs);
        return 0;
    }
    struct netif_list mine;
    survey_describe(&opening->survey, &mine);
    if (gather(opening, &mine, sizeof mine) < 0)
        return -1;
    return survey_match(&opening->survey, opening->roster, &opening->gathered->ports,
                        opening->verbs, opening->cause);
}

/* Takes all the pinned memory now, while a shortage can still be met by falling back. */
static int equip(struct opening *opening)
{
    struct verbs *verbs = opening->verbs;
    const struct hierarchy *hierarchy = opening->roster->hierarchy;
    int peers = hierarchy->size - hierarchy->hosts[hierarchy->host_of[opening->roster->rank]].count;
    int status = assign_rails(opening);
    if (status == 0)
        status = probe_prepare(&opening->probe, verbs, opening->roster, opening->cause);
    if (status == 0)
        status = arenas_create(verbs->arenas, verbs->ports, peers, opening->cause);

    struct ballot mine = {.mbit = UINT32_MAX};
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (verbs->ports[rail].context) {
            mine.rails |= RAIL(rail);
            mine.mbit = MIN(mine.mbit, verbs->ports[rail].mbit);
        }
    return confirm(opening, status, mine);
}

/* Returns the speed of the slowest rail. */
static double note_rails(struct opening *opening)
{
    uint32_t mbit = UINT32_MAX;
    for (int rank = 0; rank < opening->roster->size; rank++) {
        opening->verbs->rails_of[rank] = opening->ballots[rank].rails;
        mbit = MIN(mbit, opening->ballots[rank].mbit);
    }
    return mbit;
}

/* The rails that carried nothing from `host`, counted round the ring, to the next. */
static rail_mask silent_after(const struct opening *opening, int host)
{
    const struct hierarchy *hierarchy = opening->roster->hierarchy;
    host = (host + 2 * hierarchy->host_count) % hierarchy->host_count;
    return opening->ballots[hierarchy->ranks[hierarchy->hosts[host].first]].rails;
}

/* A host that reaches neither neighbour on a rail loses it. A silence that no such host explains
 * costs both its ends the rail. */
static void drop_silent_rails(struct opening *opening)
{
    const struct hierarchy *hierarchy = opening->roster->hierarchy;
    for (int rank = 0; rank < hierarchy->size; rank++) {
        int host = hierarchy->host_of[rank];
        rail_mask inward = silent_after(opening, host - 1), outward = silent_after(opening, host);
        rail_mask unexplained = (inward & ~silent_after(opening, host - 2)) |
                                (outward & ~silent_after(opening, host + 1));
        opening->verbs->rails_of[rank] &= ~((inward & outward) | unexplained);
    }
}

static int test_rails(struct opening *opening)
{
    struct probe *probe = &opening->probe;
    if (gather(opening, &probe->offer, sizeof probe->offer) < 0)
        return -1;
    const struct probe_offer *offers = &opening->gathered->offer;
    if (probe->next >= 0)
        probe_connect(probe, &offers[probe->next], &offers[probe->previous]);
    if (confirm(opening, 0, (struct ballot){0}) < 0)
        return -1;
    rail_mask silent = probe->next >= 0 ? probe_run(probe, &offers[probe->next]) : 0;
    int status = 0;
    if (silent && silent == probe->tried)
        status = error_set(opening->cause, "port %s is up, but no RDMA gets through to %s",
                           opening->verbs->ports[__builtin_ctz(silent)].name,
                           roster_describe(opening->roster, probe->next).text);
    if (confirm(opening, status, (struct ballot){.rails = silent}) < 0)
        return -1;
    drop_silent_rails(opening);
    return 0;
}

static int check_pairs(const struct opening *opening)
{
    const struct roster *roster = opening->roster;
    const rail_mask *rails_of = opening->verbs->rails_of;
    rail_mask common = ALL_RAILS;
    for (int rank = 0; rank < roster->size; rank++)
        common &= rails_of[rank];
    for (int a = 0; a < roster->size && !common; a++)
        for (int b = 0; b < a; b++)
            if (!(rails_of[a] & rails_of[b]) &&
                roster->hierarchy->host_of[a] != roster->hierarchy->host_of[b])
                return error_set(opening->cause, "%s and %s share no working RDMA rail",
                                 roster_describe(roster, b).text, roster_describe(roster, a).text);
    return 0;
}

/* A host's first rank speaks for it, and not again for each sub-group. */
static void report_missing(const struct opening *opening, rail_mask missing)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    const struct roster *roster = opening->roster;
    if (!missing || roster->hierarchy->local_of[roster->rank] != 0 ||
        atomic_flag_test_and_set(&said))
        return;
    int rail = rail_take(&missing);
    const struct rdma_port *port = &opening->verbs->ports[rail];
    struct error why = opening->survey.trouble;
    if (port->context)
        error_format(&why, "port %s does not reach a neighbouring host", port->name);
    say("%s does without rail %d%s: %s", roster_describe(roster, roster->rank).text, rail,
        missing ? " and others" : "", why.text[0] ? why.text : "it has no port there");
}

static void count_rails(struct opening *opening)
{
    struct verbs *verbs = opening->verbs;
    rail_mask expected = 0;
    for (int rank = 0; rank < opening->roster->size; rank++)
        expected |= verbs->rails_of[rank];
    for (int rail = 0; rail < MAX_RAILS; rail++) {
        verbs->rail_count = expected & RAIL(rail) ? rail + 1 : verbs->rail_count;
        expected |= verbs->ports[rail].context ? RAIL(rail) : 0;
    }
    report_missing(opening, expected & ~verbs->rails_of[opening->roster->rank]);
}

static enum verbs_outcome open_rails(struct opening *opening, double *rail_mbit)
{
    enum verbs_outcome outcome = find_ports(opening);
    if (outcome != VERBS_READY)
        return outcome;
    if (!opening->verbs || equip(opening) < 0)
        return VERBS_UNUSABLE;
    *rail_mbit = note_rails(opening);
    if (test_rails(opening) < 0 || check_pairs(opening) < 0)
        return VERBS_UNUSABLE;
    count_rails(opening);
    return VERBS_READY;
}

struct verbs_result verbs_open(const struct roster *roster, const ct_group_config *group)
{
    struct verbs_result result = {0};
    struct opening opening = {.roster = roster, .group = group, .cause = &result.cause};
    opening.ballots = calloc(roster->size, sizeof *opening.ballots);
    result.outcome = open_rails(&opening, &result.rail_mbit);
    probe_release(&opening.probe);
    survey_close(&opening.survey);
    free(opening.ballots);
    free(opening.gathered);
    if (result.outcome == VERBS_READY) {
        result.verbs = opening.verbs;
        result.rail_count = opening.verbs->rail_count;
    } else {
        verbs_close(opening.verbs);
    }
    return result;
}

void verbs_close(struct verbs *verbs)
{
    if (!verbs)
        return;
    registry_clear(&verbs->registry);
    arenas_release(verbs->arenas);
    for (int rail = 0; rail < MAX_RAILS; rail++)
        rdma_port_close(&verbs->ports[rail]);
    free(verbs->rails_of);
    free(verbs);
}

#define USER_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ)

static int remember(struct verbs *verbs, struct region *region)
{
    if (!region)
        return -1;
    registry_add(&verbs->registry, region);
    return 0;
}

int verbs_register(struct verbs *verbs, void *buffer, size_t bytes, struct error *error)
{
    /* Where a fork could part the program from its pinned pages, copying is the safe way. */
    if (bytes == 0 || !ibv.is_fork_initialized || ibv.is_fork_initialized() == IBV_FORK_DISABLED)
        return 0;
    struct region *region = region_pin(verbs->ports, buffer, bytes, USER_ACCESS, error);
    if (!region) /* it may be read-only */
        region = region_pin(verbs->ports, buffer, bytes, IBV_ACCESS_REMOTE_READ, error);
    return remember(verbs, region);
}

int verbs_register_dmabuf(struct verbs *verbs, void *buffer, size_t bytes, int fd, uint64_t offset,
                          struct error *error)
{
    return remember(verbs,
                    region_pin_dmabuf(verbs->ports, buffer, bytes, USER_ACCESS, fd, offset, error));
}

int verbs_deregister(struct verbs *verbs, void *buffer, struct error *error)
{
    (void)error;
    registry_remove(&verbs->registry, buffer);
    return 0;
}
