#include "runtime/report/recording/ledger.h"

#include <unistd.h>

#include "runtime/reduce/reduce.h"
#include "runtime/report/bandwidth.h"
#include "runtime/report/recording/gpu.h"
#include "runtime/report/recording/links.h"
#include "runtime/report/recording/tally.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define SIZE_CLASSES 65
#define CLOSED_TIMELINES 16

struct account {
    ct_group *group;
    struct account *older;
    uint64_t *members; /* sorted; each stands for one process */
    _Atomic uint64_t collectives, messages;
    uint64_t calls_reported; /* by another group's last report; UINT64_MAX if there was none */

    /* The thread that runs the collectives takes the lock only to make a tally or a mark. */
    pthread_mutex_t lock;
    struct tally *tallies;
    struct tally *tally_of[COLLECTIVE_COUNT][SIZE_CLASSES];
    struct timeline timeline;
};

static struct {
    /* Calls on several threads may race for these two, which only blurs their overlap. */
    _Atomic uint64_t last_end, computing;

    pthread_mutex_t lock;
    int64_t opened;
    struct record identity;
    struct account *newest;
    /* What closed accounts left. */
    struct tally *tallies;
    struct links links;
    size_t timeline_count;
    struct timeline timelines[CLOSED_TIMELINES];
} ledger = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* ---- Calls ---- */

static uint64_t size_of_call(const struct call *call, int ranks)
{
    uint64_t count = 0;
    if (call->collective == REDUCE_SCATTERV || call->collective == ALLTOALLV)
        for (int rank = 0; rank < ranks; rank++)
            count += call->input_counts[rank];
    else if (call->collective != BARRIER)
        count = call->count * collective_parts(call->collective, ranks);
    return count * type_size(call->type);
}

static void make_tally(struct account *account, enum collective collective, int size_class)
{
    struct tally *tally = malloc(sizeof *tally);
    if (!tally)
        return;
    *tally = (struct tally){collective, account->group->roster->size, size_class,
                            .next = account->tallies};
    account->tallies = account->tally_of[collective][size_class] = tally;
}

/* A full timeline drops every other mark, so it always spans the whole run. */
static void add_mark(struct timeline *timeline, int64_t now)
{
    timeline->marks[timeline->count++] = (struct mark){
        (double)counter_get(&ledger.computing) / SECOND, (double)(now - ledger.opened) / SECOND};
    if (timeline->count > 1) {
        struct mark *last = &timeline->marks[timeline->count - 1];
        last->computing = MAX(last->computing, last[-1].computing);
    }
    if (timeline->count < MAX_MARKS)
        return;
    timeline->count = MAX_MARKS / 2 + 1;
    timeline->stride *= 2;
    for (int i = 1; i < timeline->count; i++)
        timeline->marks[i] = timeline->marks[2 * i];
}

void account_note_call(struct account *account, const struct call *call, int64_t start, int64_t end)
{
    int64_t last_end = (int64_t)counter_get(&ledger.last_end);
    if (last_end && start > last_end)
        counter_add(&ledger.computing, start - last_end);
    counter_set(&ledger.last_end, MAX(end, last_end));

    uint64_t bytes = size_of_call(call, account->group->roster->size);
    struct tally *const *tally = &account->tally_of[call->collective][size_class_of(bytes)];
    bool is_message = call->collective == SEND_RECV; /* these come from any thread */
    bool is_marked =
        !is_message && (counter_get(&account->collectives) & (account->timeline.stride - 1)) == 0;
    bool locks = is_message || is_marked || !*tally;
    if (locks)
        pthread_mutex_lock(&account->lock);
    if (!*tally)
        make_tally(account, call->collective, size_class_of(bytes));
    if (*tally)
        tally_add(*tally, bytes, end - start);
    if (is_marked)
        add_mark(&account->timeline, end);
    counter_add(is_message ? &account->messages : &account->collectives, 1);
    if (locks)
        pthread_mutex_unlock(&account->lock);
}

/* ---- Accounts ---- */

static int compare_members(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t *list_members(const struct roster *roster)
{
    uint64_t *members = calloc(roster->size, sizeof *members);
    if (!members)
        return NULL;
    for (int rank = 0; rank < roster->size; rank++) {
        members[rank] = (uint64_t)roster->members[rank].pid;
        for (const char *name = roster_host_of(roster, rank)->name; *name; name++)
            members[rank] = members[rank] * UINT64_C(0x100000001b3) + (unsigned char)*name;
    }
    qsort(members, roster->size, sizeof *members, compare_members);
    return members;
}

void record_identify(struct record *record, const ct_group *group)
{
    const struct roster *roster = group->roster;
    int job_rank = roster->members[roster->rank].job_rank;
    *record = (struct record){
        .rank = job_rank < 0 ? roster->rank : job_rank, .pid = getpid(), .leaf = roster->seat.leaf};
    copy_printable(record->host, sizeof record->host, roster_host_of(roster, roster->rank)->name);
}

struct account *account_open(ct_group *group)
{
    struct account *account = calloc(1, sizeof *account);
    if (!account || !(account->members = list_members(group->roster))) {
        free(account);
        return NULL;
    }
    account->group = group;
    account->calls_reported = UINT64_MAX;
    account->timeline.group = group->roster->members[0].contact.socket_name;
    account->timeline.stride = 1;
    pthread_mutex_init(&account->lock, NULL);

    pthread_mutex_lock(&ledger.lock);
    if (!ledger.opened) {
        ledger.opened = clock_now();
        record_identify(&ledger.identity, group);
        gpu_identify(&ledger.identity, group->roster->hierarchy->local_of[group->roster->rank]);
    }
    account->older = ledger.newest;
    ledger.newest = account;
    pthread_mutex_unlock(&ledger.lock);
    return account;
}

static double length_of(const struct timeline *timeline)
{
    return timeline->marks[timeline->count - 1].elapsed - timeline->marks[0].elapsed;
}

/* A program may make any number of groups, so only the longest-lived are kept. */
static void keep_timeline(const struct timeline *timeline)
{
    if (ledger.timeline_count < CLOSED_TIMELINES) {
        ledger.timelines[ledger.timeline_count++] = *timeline;
        return;
    }
    struct timeline *shortest = ledger.timelines;
    for (size_t i = 1; i < CLOSED_TIMELINES; i++)
        if (length_of(&ledger.timelines[i]) < length_of(shortest))
            shortest = &ledger.timelines[i];
    if (length_of(timeline) > length_of(shortest))
        *shortest = *timeline;
}

static bool has_timeline(const struct account *account)
{
    return account->timeline.count > 1 && account->group->roster->size > 1;
}

void account_close(struct account *account)
{
    pthread_mutex_lock(&ledger.lock);
    struct account **link = &ledger.newest;
    while (*link != account)
        link = &(*link)->older;
    *link = account->older;
    for (const struct tally *tally = account->tallies; tally; tally = tally->next)
        tally_merge(&ledger.tallies, tally);
    links_add_group(&ledger.links, account->group);
    if (has_timeline(account))
        keep_timeline(&account->timeline);
    pthread_mutex_unlock(&ledger.lock);

    tally_free_list(account->tallies);
    pthread_mutex_destroy(&account->lock);
    free(account->members);
    free(account);
}

static bool holds_members_of(const struct account *outer, const struct account *inner)
{
    int found = 0, wanted = inner->group->roster->size;
    for (int i = 0; i < outer->group->roster->size && found < wanted; i++)
        found += outer->members[i] == inner->members[found];
    return found == wanted;
}

static uint64_t calls_of(const struct account *account)
{
    return counter_get(&account->collectives) + counter_get(&account->messages);
}

bool account_must_report(struct account *account)
{
    pthread_mutex_lock(&ledger.lock);
    bool must = calls_of(account) != account->calls_reported, is_older = false;
    for (const struct account *other = ledger.newest; other && must; other = other->older) {
        bool goes_first = is_older || other->group->roster->size > account->group->roster->size;
        must = !goes_first || health_status(&other->group->health) != CT_OK ||
               !holds_members_of(other, account);
        is_older |= other == account;
    }
    pthread_mutex_unlock(&ledger.lock);
    return must;
}

/* ---- Records ---- */

static int copy_timelines(struct record *record)
{
    size_t room = CLOSED_TIMELINES;
    for (const struct account *account = ledger.newest; account; account = account->older)
        room++;
    if (!(record->timelines = calloc(room, sizeof *record->timelines)))
        return -1;
    memcpy(record->timelines, ledger.timelines, sizeof ledger.timelines);
    record->timeline_count = ledger.timeline_count;
    for (struct account *account = ledger.newest; account; account = account->older) {
        pthread_mutex_lock(&account->lock);
        if (has_timeline(account))
            record->timelines[record->timeline_count++] = account->timeline;
        pthread_mutex_unlock(&account->lock);
    }
    return 0;
}

static int copy_operations(struct record *record)
{
    struct tally *sums = NULL;
    int result = 0;
    for (const struct tally *tally = ledger.tallies; tally; tally = tally->next)
        result |= tally_merge(&sums, tally);
    for (struct account *account = ledger.newest; account; account = account->older) {
        pthread_mutex_lock(&account->lock);
        const struct tally *first = account->tallies;
        pthread_mutex_unlock(&account->lock);
        for (const struct tally *tally = first; tally; tally = tally->next)
            result |= tally_merge(&sums, tally);
    }
    size_t capacity = 0;
    for (const struct tally *sum = sums; sum && result == 0; sum = sum->next) {
        result = ARRAY_RESERVE(&record->operations, &capacity, record->operation_count + 1);
        if (result == 0)
            record->operations[record->operation_count++] = tally_summarise(sum);
    }
    tally_free_list(sums);
    return result;
}

static void copy_links(struct record *record)
{
    struct links links = {0};
    for (size_t i = 0; i < ledger.links.count; i++)
        links_add(&links, &ledger.links.items[i]);
    for (const struct account *account = ledger.newest; account; account = account->older)
        links_add_group(&links, account->group);
    links_move_to_record(&links, record);
}

int ledger_take_record(struct account *carrier, bool is_last, struct record *record)
{
    pthread_mutex_lock(&ledger.lock);
    gpu_observe(&ledger.identity);
    *record = ledger.identity;
    record->elapsed = (double)(clock_now() - ledger.opened) / SECOND;
    copy_links(record);
    int result = copy_timelines(record) < 0 ? -1 : copy_operations(record);
    for (struct account *account = ledger.newest; account && is_last; account = account->older)
        if (account != carrier && holds_members_of(carrier, account))
            account->calls_reported = calls_of(account);
    pthread_mutex_unlock(&ledger.lock);
    return result;
}
