#include "runtime/telemetry/document.h"

#include <stdlib.h>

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
    open_list(printer, "operations");
    for (size_t i = 0; operations && i < count; i++)
        print_item(printer, operation_to_json(&operations[i]));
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

int document_print(FILE *out, const void *data)
{
    const struct diagnosis *diagnosis = data;
    const struct report *report = diagnosis->report;
    struct printer printer = {.out = out};
    fprintf(out, "{\n  \"version\": %d", REPORT_VERSION);
    if (report->job[0])
        print_field(&printer, "job", json_string(report->job));
    print_field(&printer, "state", json_string(job_state_name(report->state)));
    if (report->failure[0])
        print_field(&printer, "failure", json_string(report->failure));
    print_field(&printer, "written_ms", json_integer(report->written_ms));
    print_field(&printer, "elapsed_seconds", json_real(report_elapsed(report)));

    open_list(&printer, "stragglers");
    for (size_t i = 0; i < diagnosis->count; i++)
        print_item(&printer, straggler_to_json(report, &diagnosis->stragglers[i]));
    close_list(&printer);
    print_totals(&printer, report);
    open_list(&printer, "ranks");
    for (size_t i = 0; i < report->count; i++)
        print_item(&printer,
                   joined(record_to_json(&report->records[i]),
                          json_pack("{sf}", "late_seconds", diagnosis->lateness[i].seconds)));
    close_list(&printer);
    fputs("\n}\n", out);
    return printer.failed ? -1 : 0;
}
