/* Opening the rails. Every step ends in a vote, so all ranks go on or all give up. */
#include "runtime/transport/verbs/setup/probe.h"
#include "runtime/transport/verbs/setup/survey.h"
#include "runtime/transport/verbs/setup/vote.h"
#include "topo/base/array.h"

#define QUEUE_LIMIT ((size_t)1 << 20) /* a zero-copy frame stays queued until it has been read */

struct opening {
    struct worker *worker;
    const struct peers *peers;
    struct bootstrap *bootstrap;
    struct error *cause;
    struct verbs *verbs;
    struct survey survey;
    struct probe probe;
    rail_mask *silent; /* by host: the rails that carried nothing from it to the next */
};

static enum transport_outcome confirm(struct opening *opening, int result, struct ballot mine)
{
    mine.outcome = result == 0 ? TRANSPORT_READY : TRANSPORT_UNUSABLE;
    return vote(opening->peers, opening->bootstrap, mine);
}

static int allocate(struct opening *opening)
{
    struct verbs *verbs = opening->verbs = malloc(sizeof *verbs);
    if (!verbs)
        return error_no_memory(opening->cause);
    *verbs = (struct verbs){
        .base = {&verbs_transport, opening->worker, .rdma = true, .queue_limit = QUEUE_LIMIT},
        .registry.lock = PTHREAD_MUTEX_INITIALIZER,
        .rails_of = calloc(opening->peers->count, sizeof(rail_mask))};
    opening->silent = calloc(opening->peers->host_count, sizeof *opening->silent);
    return verbs->rails_of && opening->silent ? traffic_policy_read(&verbs->policy, opening->cause)
                                              : error_no_memory(opening->cause);
}

static enum transport_outcome find_ports(struct opening *opening)
{
    enum transport_outcome own =
        survey_open(&opening->survey, &opening->peers->location, opening->cause);
    if (own == TRANSPORT_READY && allocate(opening) < 0)
        own = TRANSPORT_UNUSABLE;
    return vote(opening->peers, opening->bootstrap,
                (struct ballot){.outcome = own, .planned = opening->survey.planned});
}

static enum transport_outcome assign_rails(struct opening *opening)
{
    const struct peers *peers = opening->peers;
    bool planned = true;
    for (int rank = 0; rank < peers->count; rank++)
        planned &= ballot_of(opening->bootstrap, rank).planned;
    if (planned) {
        survey_follow_plan(&opening->survey, opening->verbs);
        return TRANSPORT_READY;
    }
    struct netif_list mine = {0};
    struct host_netifs all;
    int result = survey_describe(&opening->survey, &mine) < 0
                     ? error_set(opening->cause, "is out of memory")
                     : 0;
    if (host_netifs_gather(&all, peers, opening->bootstrap, result, &mine, NULL) < 0) {
        free(mine.items);
        return TRANSPORT_FAILED;
    }
    int count = host_netifs_find_rails(&all);
    if (count > 0)
        survey_take_rails(&opening->survey, &mine,
                          host_netifs_of(&all, peers->host_of[peers->self]), opening->verbs);
    else
        result = error_set(opening->cause,
                           count < 0 ? "out of memory" : "no RDMA network reaches all hosts");
    free(mine.items);
    free(all.records);
    return confirm(opening, result, (struct ballot){0});
}

/* Takes all the pinned memory now, while a shortage can still be met by falling back. */
static enum transport_outcome equip(struct opening *opening)
{
    struct verbs *verbs = opening->verbs;
    struct ballot mine = {.mbit = UINT32_MAX};
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (verbs->ports[rail].context) {
            mine.rails |= RAIL(rail);
            mine.mbit = MIN(mine.mbit, verbs->ports[rail].mbit);
        }
    int paths = 0;
    for (int peer = 0; peer < opening->peers->count; peer++)
        paths += peers_is_local(opening->peers, peer) ? 0 : __builtin_popcount(mine.rails);
    int result = probe_prepare(&opening->probe, verbs, opening->cause) < 0
                     ? -1
                     : arena_create(&verbs->arena, verbs->ports, paths, opening->cause);
    mine.chunk_bytes = (uint32_t)verbs->arena.landing.chunk_bytes;
    enum transport_outcome outcome = confirm(opening, result, mine);
    for (int rank = 0; outcome == TRANSPORT_READY && rank < opening->peers->count; rank++) {
        struct ballot theirs = ballot_of(opening->bootstrap, rank);
        verbs->rails_of[rank] = theirs.rails;
        verbs->base.rail_mbit = mine.mbit = MIN(mine.mbit, theirs.mbit);
        verbs->base.frame_limit = mine.chunk_bytes = MIN(mine.chunk_bytes, theirs.chunk_bytes);
    }
    return outcome;
}

static rail_mask silent_after(const struct opening *opening, int host)
{
    int hosts = opening->peers->host_count;
    return opening->silent[(host + 2 * hosts) % hosts];
}

/* A host that reaches neither neighbour on a rail loses it. A silence that no such host explains
 * costs both its ends the rail. */
static enum transport_outcome test_rails(struct opening *opening)
{
    const struct peers *peers = opening->peers;
    struct ballot mine = {0};
    int result = probe_run(&opening->probe, &mine.rails, opening->cause);
    enum transport_outcome outcome = confirm(opening, result, mine);
    if (outcome != TRANSPORT_READY)
        return outcome;
    for (int rank = 0; rank < peers->count; rank++)
        opening->silent[peers->host_of[rank]] |= ballot_of(opening->bootstrap, rank).rails;
    for (int rank = 0; rank < peers->count; rank++) {
        int host = peers->host_of[rank];
        rail_mask inward = silent_after(opening, host - 1), outward = silent_after(opening, host);
        rail_mask unexplained = (inward & ~silent_after(opening, host - 2)) |
                                (outward & ~silent_after(opening, host + 1));
        opening->verbs->rails_of[rank] &= ~((inward & outward) | unexplained);
    }
    return TRANSPORT_READY;
}

static enum transport_outcome check_pairs(struct opening *opening)
{
    const struct peers *peers = opening->peers;
    const rail_mask *rails_of = opening->verbs->rails_of;
    int peer = 0;
    while (peer < peers->count &&
           (rails_of[peer] & rails_of[peers->self] || peers_is_local(peers, peer)))
        peer++;
    int result = peer == peers->count
                     ? 0
                     : error_set(opening->cause, "it and %s share no working RDMA rail",
                                 peers_describe(peers, peer).text);
    return confirm(opening, result, (struct ballot){0});
}

/* A host's first rank speaks for it, and once. */
static void report_missing(const struct opening *opening, rail_mask missing)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (!missing || opening->probe.next < 0 || atomic_flag_test_and_set(&said))
        return;
    int rail = rail_take(&missing);
    const struct rdma_port *port = &opening->verbs->ports[rail];
    struct error why = opening->survey.trouble;
    if (port->context)
        error_format(&why, "port %s does not reach a neighbouring host", port->name);
    say("%s does without rail %d%s: %s", peers_describe(opening->peers, opening->peers->self).text,
        rail, missing ? " and others" : "", why.text[0] ? why.text : "it has no port there");
}

static void count_rails(struct opening *opening)
{
    struct verbs *verbs = opening->verbs;
    rail_mask expected = 0;
    for (int rank = 0; rank < opening->peers->count; rank++)
        expected |= verbs->rails_of[rank];
    for (int rail = 0; rail < MAX_RAILS; rail++) {
        verbs->base.rail_count = expected & RAIL(rail) ? rail + 1 : verbs->base.rail_count;
        expected |= verbs->ports[rail].context ? RAIL(rail) : 0;
    }
    report_missing(opening, expected & ~verbs->rails_of[opening->peers->self]);
}

enum transport_outcome verbs_open(struct worker *worker, struct bootstrap *bootstrap,
                                  struct transport **made)
{
    static enum transport_outcome (*const steps[])(struct opening *) = {
        find_ports, assign_rails, equip, test_rails, check_pairs};
    struct opening opening = {.worker = worker,
                              .peers = worker->peers,
                              .bootstrap = bootstrap,
                              .cause = bootstrap->error};
    enum transport_outcome outcome = TRANSPORT_READY;
    for (size_t i = 0; i < ARRAY_LENGTH(steps) && outcome == TRANSPORT_READY; i++)
        outcome = steps[i](&opening);
    probe_release(&opening.probe);
    if (outcome == TRANSPORT_READY) {
        count_rails(&opening);
        *made = &opening.verbs->base;
    } else if (opening.verbs) {
        verbs_close(&opening.verbs->base);
    }
    survey_close(&opening.survey);
    free(opening.silent);
    return outcome;
}
