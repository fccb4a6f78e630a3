#include "runtime/telemetry/model/record.h"

#include "runtime/telemetry/bandwidth.h"
#include "topo/base/array.h"

static void membership_release(struct membership *membership)
{
    free(membership->sent);
    free(membership->links);
    *membership = (struct membership){0};
}

void record_release(struct record *record)
{
    for (size_t i = 0; i < record->timeline_count; i++)
        free(record->timelines[i].marks);
    for (size_t i = 0; i < record->membership_count; i++)
        membership_release(&record->memberships[i]);
    free(record->operations);
    free(record->timelines);
    free(record->links);
    free(record->sent);
    free(record->memberships);
    *record = (struct record){0};
}

static int compare_peers(const void *left, const void *right)
{
    const struct peer_bytes *a = left, *b = right;
    return (a->peer > b->peer) - (a->peer < b->peer);
}

size_t peer_bytes_combine(struct peer_bytes *transfers, size_t count)
{
    if (count == 0)
        return 0;
    qsort(transfers, count, sizeof *transfers, compare_peers);
    struct peer_bytes *last = transfers;
    for (size_t i = 1; i < count; i++) {
        if (transfers[i].peer == last->peer)
            last->bytes = saturating_sum(last->bytes, transfers[i].bytes);
        else
            *++last = transfers[i];
    }
    return last + 1 - transfers;
}

void link_absorb(struct link *link, const struct link *more)
{
    if (more->bytes > link->bytes)
        link->step_bytes = more->step_bytes;
    double own = link->samples ? (double)link->bytes : 0;
    double added = more->samples ? (double)more->bytes : 0;
    if (added > 0)
        link->peak = (float)((own * link->peak + added * more->peak) / (own + added));
    link->samples = (int32_t)MIN((int64_t)link->samples + more->samples, INT32_MAX);
    link->bytes = saturating_sum(link->bytes, more->bytes);
    link->busy = MIN(link->busy + more->busy, MOST_SECONDS);
    link->lost |= more->lost;
}

double operation_bus_rate(const struct operation *operation)
{
    double bytes = operation->bytes * (double)operation->calls;
    double rate = operation->seconds > 0 ? bytes / operation->seconds : 0;
    return rate * bus_factor(operation->collective, operation->ranks);
}
