#include "runtime/telemetry/recording/statistics.h"

#include <unistd.h>

#include "runtime/reduce/reduce.h"
#include "runtime/telemetry/bandwidth.h"
#include "runtime/telemetry/recording/gpu.h"
#include "runtime/telemetry/recording/histogram.h"
#include "runtime/telemetry/recording/links.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define SIZE_CLASSES 65
#define CLOSED_TIMELINES 16

struct team_statistics {
    const struct health *health;
    struct team_statistics *older;
    uint64_t *members; /* sorted; each stands for one process */
    _Atomic uint64_t collectives, messages;
    uint64_t calls_reported; /* by another group's last report; UINT64_MAX if there was none */

    /* The thread that runs the collectives takes the lock only to make a histogram or a mark. */
    pthread_mutex_t lock;
    struct histogram *histograms;
    struct histogram *histogram_of[COLLECTIVE_COUNT][SIZE_CLASSES];
    struct timeline timeline;
};

static struct {
    /* Calls on several threads may race for these two, which only blurs their overlap. */
    _Atomic uint64_t last_end, computing;

    pthread_mutex_t lock;
    int64_t opened;
    struct record identity;
    struct team_statistics *newest;
    struct link_source *sources;
    /* What closed teams left. */
    struct histogram *histograms;
    struct links links;
    size_t timeline_count;
    struct timeline timelines[CLOSED_TIMELINES];
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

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

static void make_histogram(struct team_statistics *team, enum collective collective, int size_class)
{
    struct histogram *histogram = malloc(sizeof *histogram);
    if (!histogram)
        return;
    *histogram = (struct histogram){collective, team->health->members->size, size_class,
                                    .next = team->histograms};
    team->histograms = team->histogram_of[collective][size_class] = histogram;
}

/* A full timeline drops every other mark, so it always spans the whole run. */
static void add_mark(struct timeline *timeline, int64_t now)
{
    timeline->marks[timeline->count++] = (struct mark){
        (double)counter_get(&process.computing) / SECOND, (double)(now - process.opened) / SECOND};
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

void team_statistics_note_call(struct team_statistics *team, const struct call *call, int64_t start,
                               int64_t end)
{
    int64_t last_end = (int64_t)counter_get(&process.last_end);
    if (last_end && start > last_end)
        counter_add(&process.computing, start - last_end);
    counter_set(&process.last_end, MAX(end, last_end));

    uint64_t bytes = size_of_call(call, team->health->members->size);
    struct histogram *const *histogram =
        &team->histogram_of[call->collective][size_class_of(bytes)];
    bool is_message = call->collective == SEND_RECV; /* these come from any thread */
    bool is_marked =
        !is_message && (counter_get(&team->collectives) & (team->timeline.stride - 1)) == 0;
    bool locks = is_message || is_marked || !*histogram;
    if (locks)
        pthread_mutex_lock(&team->lock);
    if (!*histogram)
        make_histogram(team, call->collective, size_class_of(bytes));
    if (*histogram)
        histogram_add(*histogram, bytes, end - start);
    if (is_marked)
        add_mark(&team->timeline, end);
    counter_add(is_message ? &team->messages : &team->collectives, 1);
    if (locks)
        pthread_mutex_unlock(&team->lock);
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
    *record = (struct record){
        .rank = peers_job_rank(peers, peers->self), .pid = getpid(), .leaf = peers->location.leaf};
    copy_printable(record->host, sizeof record->host, peers_host_name(peers, peers->self));
}

struct team_statistics *team_statistics_open(const struct health *health)
{
    const struct members *members = health->members;
    struct team_statistics *team = calloc(1, sizeof *team);
    if (!team || !(team->members = list_members(members))) {
        free(team);
        return NULL;
    }
    team->health = health;
    team->calls_reported = UINT64_MAX;
    team->timeline.group = members->id;
    team->timeline.stride = 1;
    pthread_mutex_init(&team->lock, NULL);

    pthread_mutex_lock(&process.lock);
    if (!process.opened) {
        process.opened = clock_now();
        record_identify(&process.identity, members->peers);
        gpu_identify(&process.identity, members->hierarchy->local_of[members->rank]);
    }
    team->older = process.newest;
    process.newest = team;
    pthread_mutex_unlock(&process.lock);
    return team;
}

static double length_of(const struct timeline *timeline)
{
    return timeline->marks[timeline->count - 1].elapsed - timeline->marks[0].elapsed;
}

/* A program may make any number of groups, so only the longest-lived are kept. */
static void keep_timeline(const struct timeline *timeline)
{
    if (process.timeline_count < CLOSED_TIMELINES) {
        process.timelines[process.timeline_count++] = *timeline;
        return;
    }
    struct timeline *shortest = process.timelines;
    for (size_t i = 1; i < CLOSED_TIMELINES; i++)
        if (length_of(&process.timelines[i]) < length_of(shortest))
            shortest = &process.timelines[i];
    if (length_of(timeline) > length_of(shortest))
        *shortest = *timeline;
}

static bool has_timeline(const struct team_statistics *team)
{
    return team->timeline.count > 1 && team->health->members->size > 1;
}

void team_statistics_close(struct team_statistics *team)
{
    pthread_mutex_lock(&process.lock);
    struct team_statistics **link = &process.newest;
    while (*link != team)
        link = &(*link)->older;
    *link = team->older;
    for (const struct histogram *histogram = team->histograms; histogram;
         histogram = histogram->next)
        histogram_merge(&process.histograms, histogram);
    if (has_timeline(team))
        keep_timeline(&team->timeline);
    pthread_mutex_unlock(&process.lock);

    histogram_free_list(team->histograms);
    pthread_mutex_destroy(&team->lock);
    free(team->members);
    free(team);
}

static bool holds_members_of(const struct team_statistics *outer,
                             const struct team_statistics *inner)
{
    int found = 0, wanted = inner->health->members->size;
    for (int i = 0; i < outer->health->members->size && found < wanted; i++)
        found += outer->members[i] == inner->members[found];
    return found == wanted;
}

static uint64_t calls_of(const struct team_statistics *team)
{
    return counter_get(&team->collectives) + counter_get(&team->messages);
}

bool team_statistics_must_report(struct team_statistics *team)
{
    pthread_mutex_lock(&process.lock);
    bool must = calls_of(team) != team->calls_reported, is_older = false;
    for (const struct team_statistics *other = process.newest; other && must;
         other = other->older) {
        bool goes_first = is_older || other->health->members->size > team->health->members->size;
        must =
            !goes_first || health_status(other->health) != CT_OK || !holds_members_of(other, team);
        is_older |= other == team;
    }
    pthread_mutex_unlock(&process.lock);
    return must;
}

void process_add_links(struct link_source *source)
{
    pthread_mutex_lock(&process.lock);
    source->next = process.sources;
    process.sources = source;
    pthread_mutex_unlock(&process.lock);
}

void process_close_links(struct link_source *source)
{
    pthread_mutex_lock(&process.lock);
    struct link_source **link = &process.sources;
    while (*link != source)
        link = &(*link)->next;
    *link = source->next;
    links_add_source(&process.links, source);
    pthread_mutex_unlock(&process.lock);
}

/* ---- Records ---- */

static int copy_timelines(struct record *record)
{
    size_t room = CLOSED_TIMELINES;
    for (const struct team_statistics *team = process.newest; team; team = team->older)
        room++;
    if (!(record->timelines = calloc(room, sizeof *record->timelines)))
        return -1;
    memcpy(record->timelines, process.timelines, sizeof process.timelines);
    record->timeline_count = process.timeline_count;
    for (struct team_statistics *team = process.newest; team; team = team->older) {
        pthread_mutex_lock(&team->lock);
        if (has_timeline(team))
            record->timelines[record->timeline_count++] = team->timeline;
        pthread_mutex_unlock(&team->lock);
    }
    return 0;
}

static int copy_operations(struct record *record)
{
    struct histogram *sums = NULL;
    int result = 0;
    for (const struct histogram *histogram = process.histograms; histogram;
         histogram = histogram->next)
        result |= histogram_merge(&sums, histogram);
    for (struct team_statistics *team = process.newest; team; team = team->older) {
        pthread_mutex_lock(&team->lock);
        const struct histogram *first = team->histograms;
        pthread_mutex_unlock(&team->lock);
        for (const struct histogram *histogram = first; histogram; histogram = histogram->next)
            result |= histogram_merge(&sums, histogram);
    }
    size_t capacity = 0;
    for (const struct histogram *sum = sums; sum && result == 0; sum = sum->next) {
        result = ARRAY_RESERVE(&record->operations, &capacity, record->operation_count + 1);
        if (result == 0)
            record->operations[record->operation_count++] = histogram_summarise(sum);
    }
    histogram_free_list(sums);
    return result;
}

static void copy_links(struct record *record)
{
    struct links links = {0};
    for (size_t i = 0; i < process.links.count; i++)
        links_add(&links, &process.links.items[i]);
    for (const struct link_source *source = process.sources; source; source = source->next)
        links_add_source(&links, source);
    links_move_to_record(&links, record);
}

int process_take_record(struct team_statistics *carrier, bool is_last, struct record *record)
{
    pthread_mutex_lock(&process.lock);
    gpu_observe(&process.identity);
    *record = process.identity;
    record->elapsed = (double)(clock_now() - process.opened) / SECOND;
    copy_links(record);
    int result = copy_timelines(record) < 0 ? -1 : copy_operations(record);
    for (struct team_statistics *team = process.newest; team && is_last; team = team->older)
        if (team != carrier && holds_members_of(carrier, team))
            team->calls_reported = calls_of(team);
    pthread_mutex_unlock(&process.lock);
    return result;
}
