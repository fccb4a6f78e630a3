#include "runtime/telemetry/recording/team.h"

#include "runtime/reduce/reduce.h"
#include "runtime/telemetry/bandwidth.h"
#include "runtime/telemetry/recording/identity.h"
#include "runtime/telemetry/recording/waiting.h"

struct team_statistics {
    struct group_statistics group;
    struct statistics *rank;
    const struct health *health;
    struct team_statistics *older;
    uint64_t *members; /* sorted; each stands for one process */
    _Atomic uint64_t collectives, messages;
    uint64_t calls_reported; /* by another group's last report; UINT64_MAX if there was none */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct team_statistics *newest;

/* ---- Calls ---- */

static uint64_t size_of_call(const struct call *call, int ranks)
{
    uint64_t count = 0;
    if (call->input_counts)
        for (int rank = 0; rank < ranks; rank++)
            count += call->input_counts[rank];
    else if (call->collective != BARRIER)
        count = call->count * collective_parts(call->collective, ranks);
    return count * type_size(call->type);
}

void team_statistics_note_call(struct team_statistics *team, const struct call *call, int64_t start,
                               int64_t end)
{
    const struct members *members = team->health->members;
    uint64_t bytes = size_of_call(call, members->size);
    group_note_time(&team->group, call->collective, bytes, end - start);
    if (call->collective == SEND_RECV) {
        team->messages++;
        if (call->sending) {
            team->group.bytes[SEND_RECV] += bytes;
            statistics_note_send(
                team->rank, peers_job_rank(members->peers, members->peer_of[call->root]), bytes);
        }
        return;
    }
    int64_t number = (int64_t)counter_get(&team->collectives);
    group_note_bytes(&team->group, call->collective, bytes);
    if (group_wants_mark(&team->group, number))
        group_add_mark(&team->group, number, waiting_mark(end));
    counter_add(&team->collectives, 1);
}

static uint64_t calls_of(const struct team_statistics *team)
{
    return counter_get(&team->collectives) + counter_get(&team->messages);
}

static int describe(struct group_statistics *group, struct membership *own)
{
    const struct health *health = ((struct team_statistics *)group)->health;
    uint64_t finished = health->finished, entered = health->entered;
    struct signature signature;
    own->entered = own->position.number = (int64_t)entered;
    own->position.inside = entered > finished && health_status(health) == CT_OK;
    /* The runtime compares the calls' arguments itself. */
    if (entered && health_recall(health, entered, &signature))
        copy_printable(own->position.call, sizeof own->position.call,
                       collective_name(signature.collective));
    return 0;
}

static uint64_t activity(struct group_statistics *group)
{
    struct team_statistics *team = (struct team_statistics *)group;
    return calls_of(team) + team->health->entered;
}

/* ---- Teams ---- */

static int compare_members(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t *list_members(const struct members *members)
{
    uint64_t *ids = calloc(members->size, sizeof *ids);
    if (!ids)
        return NULL;
    for (int rank = 0; rank < members->size; rank++)
        ids[rank] = members->peers->ids[members->peer_of[rank]];
    qsort(ids, members->size, sizeof *ids, compare_members);
    return ids;
}

void record_identify(struct record *record, const struct peers *peers)
{
    int local_rank = 0;
    for (int peer = 0; peer < peers->self; peer++)
        local_rank += peers_is_local(peers, peer);
    struct location location;
    identity_location(&location);
    identity_init(record, peers_job_rank(peers, peers->self), identity_local_rank(local_rank),
                  &location);
    copy_printable(record->host, sizeof record->host, peers_host_name(peers, peers->self));
}

struct team_statistics *team_statistics_open(struct statistics *rank, const struct health *health)
{
    static const struct group_owner owner = {false, describe, activity};
    const struct members *members = health->members;
    struct team_statistics *team = malloc(sizeof *team);
    if (!team)
        return NULL;
    *team = (struct team_statistics){
        .group = {&owner, members->id, members->size, members->rank,
                  members->hierarchy->host_count},
        .rank = rank,
        .health = health,
        .members = list_members(members),
        .calls_reported = UINT64_MAX,
    };
    if (!team->members) {
        free(team);
        return NULL;
    }
    group_statistics_init(&team->group);
    statistics_add_group(rank, &team->group);
    pthread_mutex_lock(&lock);
    team->older = newest;
    newest = team;
    pthread_mutex_unlock(&lock);
    return team;
}

int team_statistics_close(struct team_statistics *team)
{
    pthread_mutex_lock(&lock);
    struct team_statistics **link = &newest;
    while (*link != team)
        link = &(*link)->older;
    *link = team->older;
    pthread_mutex_unlock(&lock);
    int left = statistics_close_group(team->rank, &team->group);
    group_statistics_release(&team->group);
    free(team->members);
    free(team);
    return left;
}

static bool holds_members_of(const struct team_statistics *outer,
                             const struct team_statistics *inner)
{
    int found = 0, wanted = inner->health->members->size;
    for (int i = 0; i < outer->health->members->size && found < wanted; i++)
        found += outer->members[i] == inner->members[found];
    return found == wanted;
}

bool team_statistics_must_report(struct team_statistics *team)
{
    pthread_mutex_lock(&lock);
    bool must = calls_of(team) != team->calls_reported, is_older = false;
    for (const struct team_statistics *other = newest; other && must; other = other->older) {
        bool goes_first = is_older || other->health->members->size > team->health->members->size;
        must =
            !goes_first || health_status(other->health) != CT_OK || !holds_members_of(other, team);
        is_older |= other == team;
    }
    pthread_mutex_unlock(&lock);
    return must;
}

void team_statistics_note_last_report(struct team_statistics *carrier)
{
    pthread_mutex_lock(&lock);
    for (struct team_statistics *team = newest; team; team = team->older)
        if (team != carrier && holds_members_of(carrier, team))
            team->calls_reported = calls_of(team);
    pthread_mutex_unlock(&lock);
}
