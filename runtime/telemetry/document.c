#include "runtime/telemetry/document.h"

#include <stdlib.h>

#include "runtime/telemetry/diagnosis/bound.h"
#include "runtime/telemetry/model/groups.h"

static json_t *part_to_json(const struct part *part)
{
    const struct record *record = part->record;
    return json_pack("{si ss ss so* so*}", "rank", record->rank, "host", record->host, "part",
                     part_kind_name(part->kind), "rail",
                     part->kind == PART_RANK ? NULL : json_integer(part->rail), "leaf",
                     part->kind == PART_UPLINK ? json_integer(record->leaf) : NULL);
}

/* Takes over both objects. */
static json_t *joined(json_t *object, json_t *more)
{
    int result = json_object_update(object, more);
    json_decref(more);
    if (result == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *straggler_to_json(const struct report *report, const struct straggler *straggler)
{
    const struct record *record = straggler->part.record;
    bool late = straggler->part.kind == PART_RANK;
    json_t *rivals = json_array();
    for (int i = 0; i < straggler->rival_count; i++)
        json_array_append_new(rivals, part_to_json(&straggler->rivals[i]));
    struct phrase text = straggler_describe(report, straggler);
    return joined(part_to_json(&straggler->part),
                  json_pack("{ss sf ss* ss* so ss}", "kind", straggler_kind(straggler),
                            "cost_seconds", straggler->cost, "gpu",
                            late && record->gpu[0] ? record->gpu : NULL, "throttling",
                            late && record->throttling[0] ? record->throttling : NULL,
                            "alternatives", rivals, "text", text.text));
}

static json_t *stall_to_json(const struct stall *stall)
{
    json_t *ranks = json_array();
    for (size_t i = 0; i < stall->culprit_count && i < STALL_CULPRITS; i++)
        json_array_append_new(ranks, json_integer(stall->culprits[i]->rank));
    struct phrase text = stall_describe(stall);
    return json_pack("{ss so sf sI so ss}", "kind", stall_kind_name(stall->kind), "ranks", ranks,
                     "seconds", stall->seconds, "waiting", (json_int_t)stall->waiting, "group",
                     group_id_to_json(stall->at->group), "text", text.text);
}

static json_t *group_to_json(const struct report_group *group)
{
    json_t *ranks = json_array();
    for (int i = 0; i < group->count; i++)
        json_array_append_new(ranks, json_integer(group->members[i].record->rank));
    return json_pack("{so si so so}", "group", group_id_to_json(group->id), "size", group->size,
                     "ranks", ranks, "bytes", bytes_to_json(group->bytes));
}

static json_t *bound_to_json(const struct capacity *capacity, const struct operation *operation)
{
    double bound = operation_bound(capacity, operation);
    return bound > 0 ? json_pack("{sf sf}", "bound_seconds", bound, "share_of_bound",
                                 operation_share_of_bound(capacity, operation))
                     : json_object();
}

/* ---- Printing ---- */

struct printer {
    FILE *out;
    bool is_first_item, failed;
};

static void print_value(struct printer *printer, json_t *value)
{
    if (!value || json_dumpf(value, printer->out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12)) < 0)
        printer->failed = true;
    json_decref(value);
}

static void print_field(struct printer *printer, const char *key, json_t *value)
{
    fprintf(printer->out, ",\n  \"%s\": ", key);
    print_value(printer, value);
}

static void open_list(struct printer *printer, const char *key)
{
    fprintf(printer->out, ",\n  \"%s\": [", key);
    printer->is_first_item = true;
}

static void print_item(struct printer *printer, json_t *value)
{
    fputs(printer->is_first_item ? "\n    " : ",\n    ", printer->out);
    printer->is_first_item = false;
    print_value(printer, value);
}

static void close_list(struct printer *printer)
{
    fputs(printer->is_first_item ? "]" : "\n  ]", printer->out);
}

static void print_totals(struct printer *printer, const struct report *report)
{
    size_t count;
    struct operation *operations = report_operations(report, &count);
    printer->failed |= !operations;
    struct capacity capacity = report_capacity(report);
    open_list(printer, "operations");
    for (size_t i = 0; operations && i < count; i++)
        print_item(printer, joined(operation_to_json(&operations[i]),
                                   bound_to_json(&capacity, &operations[i])));
    close_list(printer);
    free(operations);

    struct link rails[MAX_RAILS];
    int rail_count = records_sum_rails(report->records, report->count, rails);
    open_list(printer, "rails");
    for (int i = 0; i < rail_count; i++)
        print_item(printer,
                   json_pack("{si sI sf sb}", "rail", i, "bytes", (json_int_t)rails[i].bytes,
                             "bytes_per_second", link_rate(&rails[i]), "lost", rails[i].lost));
    close_list(printer);
}

static void print_groups(struct printer *printer, const struct report *report)
{
    struct report_groups groups;
    printer->failed |= report_groups_init(&groups, report) < 0;
    open_list(printer, "groups");
    for (size_t i = 0; i < groups.count; i++)
        print_item(printer, group_to_json(&groups.items[i]));
    close_list(printer);
    report_groups_release(&groups);
}

static void print_heading(struct printer *printer, const struct report *report)
{
    fprintf(printer->out, "{\n  \"version\": %d", REPORT_VERSION);
    if (report->job[0])
        print_field(printer, "job", json_string(report->job));
    print_field(printer, "state", json_string(job_state_name(report->state)));
    if (report->failure[0])
        print_field(printer, "failure", json_string(report->failure));
    if (report->last_stall[0])
        print_field(printer, "last_stall", json_string(report->last_stall));
    print_field(printer, "written_ms", json_integer(report->written_ms));
    print_field(printer, "elapsed_seconds", json_real(report_elapsed(report)));
}

static void print_findings(struct printer *printer, const struct diagnosis *diagnosis)
{
    const struct report *report = diagnosis->report;
    open_list(printer, "stragglers");
    for (size_t i = 0; i < diagnosis->count; i++)
        print_item(printer, straggler_to_json(report, &diagnosis->stragglers[i]));
    close_list(printer);
    open_list(printer, "doubts");
    for (size_t i = 0; i < diagnosis->doubt_count; i++)
        print_item(printer,
                   straggler_to_json(report, &diagnosis->stragglers[diagnosis->count + i]));
    close_list(printer);
    struct phrase notes[MAX_NOTES];
    open_list(printer, "notes");
    for (size_t i = 0, count = diagnosis_notes(diagnosis, notes); i < count; i++)
        print_item(printer, json_string(notes[i].text));
    close_list(printer);
    if (diagnosis->stall.kind != STALL_NONE)
        print_field(printer, "stall", stall_to_json(&diagnosis->stall));
    if (diagnosis->order.is_known)
        print_field(printer, "in_planned_order", json_boolean(!diagnosis->order.stray));
}

/* `lateness` may be NULL. */
static int print_measurements(struct printer *printer, const struct report *report,
                              const struct lateness *lateness)
{
    open_list(printer, "hosts");
    for (size_t i = 0; i < report->host_count; i++)
        print_item(printer, host_counters_to_json(&report->hosts[i]));
    close_list(printer);
    open_list(printer, "ranks");
    for (size_t i = 0; i < report->count; i++) {
        json_t *record = record_to_json(&report->records[i]);
        print_item(printer,
                   lateness ? joined(record, json_pack("{sf}", "late_seconds", lateness[i].seconds))
                            : record);
    }
    close_list(printer);
    fputs("\n}\n", printer->out);
    return printer->failed ? -1 : 0;
}

int document_print(FILE *out, const void *data)
{
    const struct diagnosis *diagnosis = data;
    struct printer printer = {.out = out};
    print_heading(&printer, diagnosis->report);
    print_findings(&printer, diagnosis);
    print_totals(&printer, diagnosis->report);
    print_groups(&printer, diagnosis->report);
    if (diagnosis->next_run)
        print_field(&printer, "next_run", json_incref(diagnosis->next_run));
    return print_measurements(&printer, diagnosis->report, diagnosis->lateness);
}

int document_print_measurements(FILE *out, const struct report *report)
{
    struct printer printer = {.out = out};
    print_heading(&printer, report);
    return print_measurements(&printer, report, NULL);
}
