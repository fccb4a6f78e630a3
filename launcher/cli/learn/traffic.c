/* A report's traffic as a matrix. Sends count as measured. Collectives count as rings in the order
 * of their groups, which holds for the libraries that mind placement least. */
#include "launcher/cli/learn/learn.h"
#include "runtime/telemetry/bandwidth.h"
#include "topo/base/array.h"

#define MOST_PEERS 64 /* beyond these, an all-to-all's are sampled */

struct flows {
    struct matrix_flow *items;
    size_t count, capacity;
};

static int add_flow(struct flows *flows, int from, int to, double bytes)
{
    if (bytes <= 0)
        return 0;
    if (flows->count == MATRIX_MAX_FLOWS ||
        ARRAY_RESERVE(&flows->items, &flows->capacity, flows->count + 1) < 0)
        return -1;
    flows->items[flows->count++] = (struct matrix_flow){from, to, (float)bytes};
    return 0;
}

double group_ring_bytes(const struct report_group *group)
{
    double bytes = 0;
    for (enum collective kind = 0; kind < COLLECTIVE_COUNT; kind++)
        if (kind != SEND_RECV && collective_scheduled_as(kind) != ALLTOALL)
            bytes += (double)group->bytes[kind] * bus_factor(kind, group->size);
    return bytes;
}

double group_alltoall_bytes(const struct report_group *group)
{
    return ((double)group->bytes[ALLTOALL] + (double)group->bytes[ALLTOALLV]) *
           bus_factor(ALLTOALL, group->size);
}

/* An all-to-all of the whole job costs the same in any placement. */
static int add_group(struct flows *flows, const struct report_group *group, int64_t ranks)
{
    int count = group->count, others = count - 1;
    double ring = group_ring_bytes(group), all = group_alltoall_bytes(group);
    int peers = all > 0 && group->size < ranks ? MIN(others, MOST_PEERS) : 0;
    for (int i = 0; others > 0 && i < count; i++) {
        int rank = group->members[i].record->rank;
        if (add_flow(flows, rank, group->members[(i + 1) % count].record->rank, ring) < 0)
            return -1;
        for (int peer = 0; peer < peers; peer++) {
            int offset = 1 + (int)((int64_t)peer * others / peers) + i % (others / peers);
            if (add_flow(flows, rank, group->members[(i + offset) % count].record->rank,
                         all / peers) < 0)
                return -1;
        }
    }
    return 0;
}

static int list_flows(const struct job_traffic *job, struct flows *flows)
{
    for (size_t i = 0; i < job->report->count; i++) {
        const struct record *record = &job->report->records[i];
        for (size_t j = 0; j < record->sent_count; j++)
            if (add_flow(flows, record->rank, record->sent[j].peer, (double)record->sent[j].bytes) <
                0)
                return -1;
    }
    for (size_t i = 0; i < job->groups.count; i++)
        if (add_group(flows, &job->groups.items[i], job->ranks) < 0)
            return -1;
    return 0;
}

int job_traffic_matrix(const struct job_traffic *job, struct matrix *traffic)
{
    struct flows flows = {0};
    int result = list_flows(job, &flows);
    if (result == 0)
        result = matrix_init(traffic, (int)job->ranks, flows.items, flows.count);
    free(flows.items);
    return result;
}

int job_traffic_init(struct job_traffic *job, const struct report *report)
{
    *job = (struct job_traffic){.report = report};
    for (size_t i = 0; i < report->count; i++) {
        const struct record *record = &report->records[i];
        job->ranks = MAX(job->ranks, record->rank + INT64_C(1));
        for (size_t j = 0; j < record->sent_count; j++)
            job->ranks = MAX(job->ranks, record->sent[j].peer + INT64_C(1));
        for (size_t j = 0; j < record->membership_count; j++)
            job->ranks = MAX(job->ranks, record->memberships[j].size);
    }
    return report_groups_init(&job->groups, report);
}

int learn_read_traffic(struct matrix *traffic, const char *path, struct error *error)
{
    struct report report;
    struct job_traffic job;
    if (report_read(&report, path, error) < 0)
        return -1;
    int result = job_traffic_init(&job, &report) < 0 ? error_no_memory(error) : 0;
    if (result == 0 && !job.ranks)
        result = error_set(error,
                           "%s: no rank has reported, so it shows no traffic; only calls of MPI, "
                           "NCCL and libcolltopo are recorded",
                           path);
    else if (result == 0 && job.ranks > SHAPE_MAX_RANKS)
        result = error_set(error, "%s: more than the limit of %d ranks", path, SHAPE_MAX_RANKS);
    else if (result == 0 && job_traffic_matrix(&job, traffic) < 0)
        result = error_set(
            error, "%s: more pairs of ranks than there is memory for, or than the limit of %d",
            path, MATRIX_MAX_FLOWS);
    report_groups_release(&job.groups);
    report_release(&report);
    return result;
}
