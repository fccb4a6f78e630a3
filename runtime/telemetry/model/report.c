#include "runtime/telemetry/model/report.h"

#include "runtime/telemetry/median.h"
#include "topo/base/array.h"
#include "topo/base/file.h"

#define REPORT_SIZE_LIMIT ((size_t)512 << 20)

const char *job_state_name(enum job_state state)
{
    static const char *const names[] = {"running", "finished", "failed"};
    return names[state];
}

void report_release(struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        record_release(&report->records[i]);
    free(report->records);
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
    } else if (slot->pid == record->pid ? record->elapsed >= slot->elapsed : displaces) {
        record_release(slot);
    } else {
        record_release(record);
        return 0;
    }
    *slot = *record;
    *record = (struct record){0};
    return 0;
}

/* ---- Reading ---- */

static int read_heading(struct report *report, json_t *document, struct error *error)
{
    double version = json_number_value(json_object_get(document, "version"));
    const char *state = json_string_value(json_object_get(document, "state"));
    if (version > REPORT_VERSION)
        return error_set(error, "format version %g needs a newer coll-topo", version);
    if (version < 1 || !state || !json_is_array(json_object_get(document, "ranks")))
        return error_set(error, "not a report; jobs write one with --coll-topo=report=FILE");
    while (strcmp(state, job_state_name(report->state)) != 0)
        if (report->state++ == JOB_FAILED)
            return error_set(error, "\"state\" must be running, finished or failed");
    const char *job = json_string_value(json_object_get(document, "job"));
    const char *failure = json_string_value(json_object_get(document, "failure"));
    copy_printable(report->job, sizeof report->job, job ? job : "");
    copy_printable(report->failure, sizeof report->failure, failure ? failure : "");
    report->written_ms = json_integer_value(json_object_get(document, "written_ms"));
    return 0;
}

static int read_records(struct report *report, json_t *ranks, struct error *error)
{
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        struct record record;
        if (record_from_json(&record, json_array_get(ranks, i), error) < 0)
            return error_prefix(error, "ranks[%zu]: ", i);
        int rank = record.rank;
        if (report_add(report, &record, false) < 0)
            return error_no_memory(error);
        if (report->count != i + 1)
            return error_set(error, "ranks[%zu]: rank %d is listed twice", i, rank);
    }
    return 0;
}

int report_from_json(struct report *report, json_t *document, struct error *error)
{
    *report = (struct report){0};
    if (read_heading(report, document, error) == 0 &&
        read_records(report, json_object_get(document, "ranks"), error) == 0)
        return 0;
    report_release(report);
    return -1;
}

int report_read(struct report *report, const char *path, struct error *error)
{
    json_t *document = file_read_json(path, REPORT_SIZE_LIMIT, error);
    if (!document)
        return -1;
    int result = report_from_json(report, document, error);
    json_decref(document);
    return result < 0 ? error_prefix(error, "%s: ", path) : 0;
}

/* ---- Totals ---- */

double report_elapsed(const struct report *report)
{
    double longest = 0;
    for (size_t i = 0; i < report->count; i++)
        longest = MAX(longest, report->records[i].elapsed);
    return longest;
}

static int compare_kinds(const void *left, const void *right)
{
    const struct operation *a = left, *b = right;
    if (a->collective != b->collective)
        return (int)a->collective - (int)b->collective;
    if (a->ranks != b->ranks)
        return a->ranks - b->ranks;
    return size_class_of((uint64_t)a->bytes) - size_class_of((uint64_t)b->bytes);
}

static struct operation summarise(const struct operation *views, size_t count, double *scratch)
{
    struct operation total = views[0];
    for (size_t i = 0; i < count; i++) {
        total.calls = MAX(total.calls, views[i].calls);
        total.longest = MAX(total.longest, views[i].longest);
        scratch[i] = views[i].seconds / (double)views[i].calls;
        scratch[count + i] = views[i].p50;
        scratch[2 * count + i] = views[i].p99;
        scratch[3 * count + i] = views[i].bytes;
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
    struct operation *all = calloc(views + 1, sizeof *all);
    double *scratch = calloc(4 * views + 1, sizeof *scratch);
    *count = 0;
    if (!all || !scratch) {
        free(all);
        free(scratch);
        return NULL;
    }
    for (size_t i = 0, at = 0; i < report->count; i++)
        for (size_t j = 0; j < report->records[i].operation_count; j++)
            all[at++] = report->records[i].operations[j];
    qsort(all, views, sizeof *all, compare_kinds);
    for (size_t first = 0, end = 0; first < views; first = end) {
        while (end < views && compare_kinds(&all[first], &all[end]) == 0)
            end++;
        all[(*count)++] = summarise(all + first, end - first, scratch);
    }
    free(scratch);
    return all;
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
            sum->bytes += MIN(link->bytes, INT64_MAX - sum->bytes);
            sum->busy += link->busy;
            sum->lost |= link->lost;
            rail_count = MAX(rail_count, link->rail + 1);
        }
    }
    return rail_count;
}
