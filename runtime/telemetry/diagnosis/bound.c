#include "runtime/telemetry/diagnosis/bound.h"

#include "topo/base/array.h"

#define FEWEST_SAMPLES 4

static double seconds_in_calls(const struct record *record)
{
    double seconds = 0;
    for (size_t i = 0; i < record->operation_count; i++)
        seconds += record->operations[i].seconds;
    return seconds;
}

/* A host's ranks share its NICs, so a NIC's rate is all its bytes over the time of its busiest
 * rank, and at least the peak of any link. A rank's links may be busy at once, but only in calls.
 */
static double measured_rate(const struct record *records, size_t count)
{
    double bytes[MAX_RAILS] = {0}, busy[MAX_RAILS] = {0}, peak[MAX_RAILS] = {0}, rate = 0;
    for (const struct record *record = records; record < records + count; record++) {
        double own_busy[MAX_RAILS] = {0}, in_calls = seconds_in_calls(record);
        for (size_t i = 0; i < record->link_count; i++) {
            const struct link *link = &record->links[i];
            if (link->samples < FEWEST_SAMPLES)
                continue;
            bytes[link->rail] += (double)link->bytes;
            own_busy[link->rail] += link->busy;
            busy[link->rail] = MAX(busy[link->rail], MIN(own_busy[link->rail], in_calls));
            peak[link->rail] = MAX(peak[link->rail], link->peak);
        }
    }
    for (int rail = 0; rail < MAX_RAILS; rail++)
        rate += busy[rail] > 0 ? MAX(peak[rail], bytes[rail] / busy[rail]) : 0;
    return rate;
}

struct capacity report_capacity(const struct report *report)
{
    struct capacity capacity = {0};
    double rated = 0, measured = 0;
    for (size_t first = 0, end = 0; first < report->count; first = end) {
        const struct record *record = &report->records[first];
        while (end < report->count && strcmp(report->records[end].host, record->host) == 0)
            end++;
        capacity.ranks_per_host = MAX(capacity.ranks_per_host, (int)(end - first));
        rated = MAX(rated, record->host_rate);
        measured = MAX(measured, measured_rate(record, end - first));
    }
    capacity.is_rated = rated > 0;
    capacity.host_rate = rated > 0 ? rated : measured;
    return capacity;
}

static double bytes_through_a_host(const struct operation *operation)
{
    double hosts = operation->hosts, others = (hosts - 1) / hosts;
    switch (operation->collective) {
    case ALLREDUCE:
        return 2 * others * operation->bytes;
    case REDUCE:
    case BROADCAST:
        return operation->bytes;
    case ALLTOALL:
    case ALLTOALLV:
        return operation->ranks / hosts * others * operation->bytes;
    case BARRIER:
    case SEND_RECV: /* its peer may be on this host */
        return 0;
    default:
        return others * operation->bytes;
    }
}

double operation_bound(const struct capacity *capacity, const struct operation *operation)
{
    if (operation->hosts < 2 || capacity->host_rate < 1)
        return 0;
    /* A group with some of a host's ranks runs beside others, and gets its share of the NICs. */
    double share = MIN(1, (double)operation->ranks / operation->hosts / capacity->ranks_per_host);
    return bytes_through_a_host(operation) / (share * capacity->host_rate);
}

double operation_share_of_bound(const struct capacity *capacity, const struct operation *operation)
{
    return operation->p50 > 0 ? operation_bound(capacity, operation) / operation->p50 : 0;
}
