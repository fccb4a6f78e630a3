#include "runtime/telemetry/recording/group.h"

void group_statistics_init(struct group_statistics *group)
{
    pthread_mutex_init(&group->lock, NULL);
    timeline_init(&group->timeline, group->id);
}

void group_statistics_release(struct group_statistics *group)
{
    histogram_free_list(group->histograms);
    free(group->sent.slots);
    pthread_mutex_destroy(&group->lock);
}

static void make_histogram(struct group_statistics *group, enum collective collective,
                           int size_class)
{
    struct histogram *histogram = malloc(sizeof *histogram);
    if (!histogram)
        return;
    *histogram = (struct histogram){collective, group->size, group->hosts, size_class,
                                    .next = group->histograms};
    group->histograms = group->histogram_of[collective][size_class] = histogram;
}

void group_note_time(struct group_statistics *group, enum collective collective, uint64_t bytes,
                     int64_t nanoseconds)
{
    struct histogram *const *histogram = &group->histogram_of[collective][size_class_of(bytes)];
    bool locks = collective == SEND_RECV || !*histogram;
    if (locks)
        pthread_mutex_lock(&group->lock);
    if (!*histogram)
        make_histogram(group, collective, size_class_of(bytes));
    if (*histogram)
        histogram_add(*histogram, bytes, nanoseconds);
    if (locks)
        pthread_mutex_unlock(&group->lock);
}

void group_note_send(struct group_statistics *group, int peer, uint64_t bytes)
{
    pthread_mutex_lock(&group->lock);
    sent_add(&group->sent, peer, bytes);
    group_note_bytes(group, SEND_RECV, bytes);
    pthread_mutex_unlock(&group->lock);
}

/* Collectives whose end was not seen get the mark of the next one. */
void group_add_mark(struct group_statistics *group, int64_t number, struct mark mark)
{
    pthread_mutex_lock(&group->lock);
    while (timeline_next(&group->timeline) <= number)
        timeline_add(&group->timeline, mark);
    group->next_mark = timeline_next(&group->timeline);
    pthread_mutex_unlock(&group->lock);
}

int group_copy_to_record(struct group_statistics *group, struct record *record)
{
    size_t capacity = record->membership_count;
    if (group->size == 1)
        return 0;
    if (ARRAY_RESERVE(&record->memberships, &capacity, capacity + 1) < 0)
        return -1;
    struct membership *own = &record->memberships[record->membership_count++];
    *own = (struct membership){group->id, group->size, group->index, .position.peer = -1};
    for (int i = 0; i < COLLECTIVE_COUNT; i++)
        own->bytes[i] = (int64_t)MIN(counter_get(&group->bytes[i]), (uint64_t)MOST_COUNT);
    int result = group->owner->describe(group, own);
    pthread_mutex_lock(&group->lock);
    result |= sent_list(&group->sent, &own->sent, &own->sent_count);
    /* On the host's clock, waiting for NCCL would pass for computation. */
    if (group->owner->uses_nccl == record->uses_nccl)
        result |= timeline_copy(&group->timeline.timeline, record);
    pthread_mutex_unlock(&group->lock);
    return result;
}

int group_merge_histograms(struct group_statistics *group, struct histogram **list)
{
    pthread_mutex_lock(&group->lock);
    const struct histogram *first = group->histograms;
    pthread_mutex_unlock(&group->lock);
    return histogram_merge_list(list, first);
}
