#include "runtime/telemetry/model/report.h"

#include "runtime/telemetry/median.h"
#include "topo/base/array.h"

const char *job_state_name(enum job_state state)
{
    static const char *const names[] = {"running", "finished", "failed"};
    return names[state];
}

void report_release(struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        record_release(&report->records[i]);
    for (size_t i = 0; i < report->host_count; i++)
        free(report->hosts[i].nics);
    free(report->records);
    free(report->hosts);
    *report = (struct report){0};
}

static size_t place_of(const struct report *report, int rank)
{
    size_t low = 0, high = report->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (report->records[middle].rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A process may hold two copies of the library, of which one serves NCCL. */
static bool supersedes(const struct record *record, const struct record *old)
{
    return record->uses_nccl != old->uses_nccl ? record->uses_nccl
                                               : record->elapsed >= old->elapsed;
}

int report_add(struct report *report, struct record *record, bool displaces)
{
    if (ARRAY_RESERVE(&report->records, &report->capacity, report->count + 1) < 0) {
        record_release(record);
        return -1;
    }
    size_t place = place_of(report, record->rank);
    struct record *slot = &report->records[place];
    if (place == report->count || slot->rank != record->rank) {
        memmove(slot + 1, slot, (report->count++ - place) * sizeof *slot);
    } else if (slot->pid == record->pid ? supersedes(record, slot) : displaces) {
        record_release(slot);
    } else {
        record_release(record);
        return 0;
    }
    *slot = *record;
    *record = (struct record){0};
    return 0;
}

int report_add_host(struct report *report, struct host_counters *host)
{
    size_t place = 0, high = report->host_count;
    while (place < high) {
        size_t middle = (place + high) / 2;
        if (strverscmp(report->hosts[middle].host, host->host) < 0)
            place = middle + 1;
        else
            high = middle;
    }
    int result = ARRAY_RESERVE(&report->hosts, &report->host_capacity, report->host_count + 1);
    if (result < 0) {
        free(host->nics);
    } else {
        struct host_counters *slot = &report->hosts[place];
        if (place < report->host_count && strcmp(slot->host, host->host) == 0)
            free(slot->nics);
        else
            memmove(slot + 1, slot, (report->host_count++ - place) * sizeof *slot);
        *slot = *host;
    }
    *host = (struct host_counters){0};
    return result;
}

int report_absorb(struct report *report, struct report *from, bool displaces)
{
    int result = 0;
    for (size_t i = 0; i < from->count; i++)
        result |= report_add(report, &from->records[i], displaces);
    for (size_t i = 0; i < from->host_count; i++)
        result |= report_add_host(report, &from->hosts[i]);
    if (!report->failure[0])
        memcpy(report->failure, from->failure, sizeof report->failure);
    if (!report->last_stall[0])
        memcpy(report->last_stall, from->last_stall, sizeof report->last_stall);
    report_release(from);
    return result;
}

json_t *host_counters_to_json(const struct host_counters *host)
{
    json_t *nics = json_array();
    for (size_t i = 0; i < host->nic_count; i++) {
        const struct nic_counters *nic = &host->nics[i];
        json_array_append_new(nics, json_pack("{ss sb sI sI}", "nic", nic->name, "management",
                                              nic->is_management, "sent", (json_int_t)nic->sent,
                                              "received", (json_int_t)nic->received));
    }
    return json_pack("{ss sf so so*}", "host", host->host, "elapsed_seconds", host->elapsed, "nics",
                     nics, "wait_status",
                     host->wait_status ? json_integer(host->wait_status) : NULL);
}

/* ---- Totals ---- */

double report_elapsed(const struct report *report)
{
    double longest = 0;
    for (size_t i = 0; i < report->count; i++)
        longest = MAX(longest, report->records[i].elapsed);
    for (size_t i = 0; i < report->host_count; i++)
        longest = MAX(longest, report->hosts[i].elapsed);
    return longest;
}

double report_age_of(const struct report *report, const struct record *record)
{
    return (double)MAX(0, report->written_ms - record->taken_ms) / 1000;
}

static int compare_kinds(const void *left, const void *right)
{
    const struct operation *a = *(const struct operation *const *)left;
    const struct operation *b = *(const struct operation *const *)right;
    if (a->collective != b->collective)
        return (int)a->collective - (int)b->collective;
    if (a->ranks != b->ranks)
        return a->ranks - b->ranks;
    if (a->hosts != b->hosts)
        return a->hosts - b->hosts;
    return size_class_of((uint64_t)a->bytes) - size_class_of((uint64_t)b->bytes);
}

static struct operation summarise(const struct operation **views, size_t count, double *scratch)
{
    struct operation total = *views[0];
    for (size_t i = 0; i < count; i++) {
        total.calls = MAX(total.calls, views[i]->calls);
        total.longest = MAX(total.longest, views[i]->longest);
        scratch[i] = views[i]->seconds / (double)views[i]->calls;
        scratch[count + i] = views[i]->p50;
        scratch[2 * count + i] = views[i]->p99;
        scratch[3 * count + i] = views[i]->bytes;
    }
    total.seconds = sort_for_median(scratch, count) * (double)total.calls;
    total.p50 = sort_for_median(scratch + count, count);
    total.p99 = sort_for_median(scratch + 2 * count, count);
    total.bytes = sort_for_median(scratch + 3 * count, count);
    return total;
}

struct operation *report_operations(const struct report *report, size_t *count)
{
    size_t views = 0;
    for (size_t i = 0; i < report->count; i++)
        views += report->records[i].operation_count;
    const struct operation **all = calloc(views + 1, sizeof *all);
    double *scratch = calloc(4 * report->count + 1, sizeof *scratch);
    struct operation *totals = all && scratch ? malloc((views + 1) * sizeof *totals) : NULL;
    *count = 0;
    if (totals) {
        for (size_t i = 0, at = 0; i < report->count; i++)
            for (size_t j = 0; j < report->records[i].operation_count; j++)
                all[at++] = &report->records[i].operations[j];
        qsort(all, views, sizeof *all, compare_kinds);
        for (size_t first = 0, end = 0; first < views; first = end) {
            while (end < views && compare_kinds(&all[first], &all[end]) == 0)
                end++;
            totals[(*count)++] = summarise(all + first, MIN(end - first, report->count), scratch);
        }
    }
    free(all);
    free(scratch);
    return totals;
}

int records_sum_rails(const struct record *records, size_t count, struct link rails[MAX_RAILS])
{
    int rail_count = 0;
    for (int rail = 0; rail < MAX_RAILS; rail++)
        rails[rail] = (struct link){.rail = rail};
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < records[i].link_count; j++) {
            const struct link *link = &records[i].links[j];
            struct link *sum = &rails[link->rail];
            memcpy(sum->nic, link->nic, sizeof sum->nic);
            link_absorb(sum, link);
            rail_count = MAX(rail_count, link->rail + 1);
        }
    }
    return rail_count;
}
