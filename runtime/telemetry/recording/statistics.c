#include "runtime/telemetry/recording/statistics.h"

#include "runtime/telemetry/recording/identity.h"
#include "runtime/telemetry/recording/waiting.h"

#define CLOSED_GROUPS 128
#define BYTES_WORTH_A_SECOND 1e9
/* If the reporting thread has not run for so long, the job was suspended, which is no stall. */
#define SUSPENSION (20 * SECOND)
#define GPU_QUERY_INTERVAL (10 * SECOND)

struct statistics {
    /* Callers of MPI and NCCL take only these two, which nobody holds across a system call. */
    pthread_mutex_t sent_lock;
    struct sent_table sent;
    struct kernel_clock kernels;

    pthread_mutex_t lock;
    struct record identity;
    int64_t opened, last_active, last_looked, next_gpu_query;
    uint64_t activity;
    int group_count;
    atomic_bool has_had_group;
    struct group_statistics *newest;
    struct meters meters;
    /* What closed groups left. Each record has one group's membership and timeline. */
    struct histogram *histograms;
    size_t closed_count;
    struct record closed[CLOSED_GROUPS];
};

static struct statistics *_Atomic ranks[MOST_RANKS_IN_A_PROCESS];

struct statistics *statistics_find(int slot)
{
    return ranks[slot];
}

struct statistics *statistics_open(int slot, const struct record *identity)
{
    struct statistics *none = NULL, *rank = ranks[slot] ? NULL : calloc(1, sizeof *rank);
    if (rank) {
        pthread_mutex_init(&rank->sent_lock, NULL);
        pthread_mutex_init(&rank->lock, NULL);
        kernel_clock_init(&rank->kernels);
        rank->identity = *identity;
        rank->opened = rank->last_active = clock_now();
        if (!atomic_compare_exchange_strong(&ranks[slot], &none, rank))
            free(rank);
    }
    return ranks[slot];
}

struct kernel_clock *statistics_use_nccl(struct statistics *rank, bool is_untimed,
                                         bool uses_sockets)
{
    pthread_mutex_lock(&rank->lock);
    rank->identity.uses_nccl = true;
    rank->identity.is_untimed |= is_untimed;
    rank->identity.uses_sockets |= uses_sockets;
    pthread_mutex_unlock(&rank->lock);
    return &rank->kernels;
}

void statistics_note_send(struct statistics *rank, int peer, uint64_t bytes)
{
    pthread_mutex_lock(&rank->sent_lock);
    sent_add(&rank->sent, peer, bytes);
    pthread_mutex_unlock(&rank->sent_lock);
}

/* ---- Groups and links ---- */

void statistics_add_group(struct statistics *rank, struct group_statistics *group)
{
    pthread_mutex_lock(&rank->lock);
    for (size_t i = 0; i < rank->closed_count; i++)
        rank->closed[i].memberships->position = (struct position){.peer = -1};
    group->older = rank->newest;
    rank->newest = group;
    rank->group_count++;
    rank->has_had_group = true;
    pthread_mutex_unlock(&rank->lock);
}

bool statistics_has_had_group(struct statistics *rank)
{
    return rank->has_had_group;
}

static double weight_of(const struct record *closed)
{
    const struct timeline *timeline = closed->timelines;
    double weight =
        timeline ? timeline->marks[timeline->count - 1].elapsed - timeline->marks[0].elapsed : 0;
    for (int i = 0; i < COLLECTIVE_COUNT; i++)
        weight += (double)closed->memberships->bytes[i] / BYTES_WORTH_A_SECOND;
    return weight;
}

/* A program may make any number of groups, so only the busiest and longest-lived are kept. */
static void keep_closed(struct statistics *rank, struct record *closed)
{
    struct record *place = &rank->closed[0];
    if (rank->closed_count < CLOSED_GROUPS)
        place = &rank->closed[rank->closed_count++];
    for (size_t i = 1; place->memberships && i < CLOSED_GROUPS; i++)
        if (weight_of(&rank->closed[i]) < weight_of(place))
            place = &rank->closed[i];
    if (!place->memberships || weight_of(closed) > weight_of(place)) {
        record_release(place);
        *place = *closed;
        *closed = (struct record){0};
    }
}

int statistics_close_group(struct statistics *rank, struct group_statistics *group)
{
    struct record closed = {.uses_nccl = group->owner->uses_nccl};
    pthread_mutex_lock(&rank->lock);
    struct group_statistics **link = &rank->newest;
    while (*link != group)
        link = &(*link)->older;
    *link = group->older;
    group_merge_histograms(group, &rank->histograms);
    if (group_copy_to_record(group, &closed) == 0 && closed.memberships)
        keep_closed(rank, &closed);
    int left = --rank->group_count;
    pthread_mutex_unlock(&rank->lock);
    record_release(&closed);
    return left;
}

void statistics_add_links(struct statistics *rank, struct link_source *source)
{
    pthread_mutex_lock(&rank->lock);
    meters_add_source(&rank->meters, source);
    pthread_mutex_unlock(&rank->lock);
}

void statistics_close_links(struct statistics *rank, struct link_source *source)
{
    pthread_mutex_lock(&rank->lock);
    meters_close_source(&rank->meters, source);
    pthread_mutex_unlock(&rank->lock);
}

/* ---- Records ---- */

static double measure_quiet(struct statistics *rank)
{
    uint64_t activity = waiting_activity() + rank->meters.bytes;
    for (struct group_statistics *group = rank->newest; group; group = group->older)
        activity += group->owner->activity(group);
    int64_t now = clock_now();
    if (activity != rank->activity || now - rank->last_looked > SUSPENSION)
        rank->last_active = now;
    rank->last_looked = now;
    rank->activity = activity;
    return (double)(now - rank->last_active) / SECOND;
}

double statistics_tick(struct statistics *rank)
{
    pthread_mutex_lock(&rank->lock);
    meters_sample(&rank->meters);
    double quiet = measure_quiet(rank);
    pthread_mutex_unlock(&rank->lock);
    return quiet;
}

static void *duplicate(const void *items, size_t *count, size_t item_size)
{
    void *copy = *count ? calloc(*count, item_size) : NULL;
    if (!copy)
        *count = 0;
    return copy ? memcpy(copy, items, *count * item_size) : NULL;
}

static int copy_groups(struct statistics *rank, struct record *record)
{
    if (!(record->memberships = calloc(rank->closed_count + 1, sizeof *record->memberships)))
        return -1;
    int result = 0;
    for (const struct record *closed = rank->closed; closed < rank->closed + rank->closed_count;
         closed++) {
        struct membership copy = *closed->memberships;
        /* The call that a group was aborted in matters only if the rank has not gone on. */
        if (rank->newest)
            copy.position = (struct position){.peer = -1};
        copy.sent = duplicate(copy.sent, &copy.sent_count, sizeof *copy.sent);
        copy.links = duplicate(copy.links, &copy.link_count, sizeof *copy.links);
        record->memberships[record->membership_count++] = copy;
        if (closed->timelines && closed->uses_nccl == record->uses_nccl)
            result |= timeline_copy(closed->timelines, record);
    }
    for (struct group_statistics *group = rank->newest; group; group = group->older)
        result |= group_copy_to_record(group, record);
    return result | (record->uses_nccl ? kernel_clock_copy_timeline(&rank->kernels, record)
                                       : waiting_copy_timeline(record));
}

static int copy_operations(struct statistics *rank, struct record *record)
{
    struct histogram *sums = NULL;
    int result = histogram_merge_list(&sums, rank->histograms);
    for (struct group_statistics *group = rank->newest; group; group = group->older)
        result |= group_merge_histograms(group, &sums);
    size_t capacity = 0;
    for (const struct histogram *sum = sums; sum && result == 0; sum = sum->next) {
        result = ARRAY_RESERVE(&record->operations, &capacity, record->operation_count + 1);
        if (result == 0)
            record->operations[record->operation_count++] = histogram_summarise(sum);
    }
    histogram_free_list(sums);
    return result;
}

/* NVML can take long, or hang with its GPU, so it is not asked under the lock. */
static void observe_gpu(struct statistics *rank)
{
    pthread_mutex_lock(&rank->lock);
    struct record seen = rank->identity;
    bool is_due = clock_now() >= rank->next_gpu_query;
    if (is_due)
        rank->next_gpu_query = clock_now() + GPU_QUERY_INTERVAL;
    pthread_mutex_unlock(&rank->lock);
    if (!is_due)
        return;
    identity_observe_gpu(&seen);
    pthread_mutex_lock(&rank->lock);
    memcpy(rank->identity.throttling, seen.throttling, sizeof seen.throttling);
    pthread_mutex_unlock(&rank->lock);
}

int statistics_take_record(struct statistics *rank, struct record *record)
{
    observe_gpu(rank);
    pthread_mutex_lock(&rank->lock);
    *record = rank->identity;
    record->elapsed = (double)(clock_now() - rank->opened) / SECOND;
    record->quiet = measure_quiet(rank);
    record->taken_ms = milliseconds_since_1970();
    record->activity = waiting_is_under_way() ? ACTIVITY_WAITING : ACTIVITY_COMPUTING;
    meters_copy_links(&rank->meters, record);
    int result = copy_groups(rank, record) | copy_operations(rank, record);
    pthread_mutex_unlock(&rank->lock);
    pthread_mutex_lock(&rank->sent_lock);
    result |= sent_list(&rank->sent, &record->sent, &record->sent_count);
    pthread_mutex_unlock(&rank->sent_lock);
    return result;
}
