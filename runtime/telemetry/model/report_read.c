/* jansson's tree is nine times the size of its text, so only one item of a list is parsed at a
 * time. The brackets and commas of the two outer levels are read here. */
#include "runtime/telemetry/model/groups.h"
#include "topo/base/array.h"
#include "topo/base/file.h"

#define REPORT_SIZE_LIMIT ((size_t)512 << 20)

struct parser {
    const char *name, *text, *at, *end;
    struct report *report;
    json_t *heading; /* the fields that are not lists, and an empty list for each that is */
    bool has_fault;  /* in an item; it is told once the document is known to be a report */
    struct error fault, *error;
};

static int refuse_syntax(const struct parser *parser, int lines_on, const char *cause)
{
    int line = 1 + lines_on;
    for (const char *at = parser->text; at < parser->at; at++)
        line += *at == '\n';
    return error_set(parser->error, "%s:%d: %s", parser->name, line, cause);
}

static bool skip(struct parser *parser, char wanted)
{
    while (parser->at < parser->end && *parser->at && strchr(" \t\r\n", *parser->at))
        parser->at++;
    bool found = parser->at < parser->end && *parser->at == wanted;
    parser->at += found;
    return found;
}

static int expect(struct parser *parser, char wanted)
{
    char cause[48];
    if (skip(parser, wanted))
        return 0;
    snprintf(cause, sizeof cause, "'%c' expected%s", wanted,
             parser->at == parser->end ? " near end of file" : "");
    return refuse_syntax(parser, 0, cause);
}

static json_t *parse_value(struct parser *parser)
{
    json_error_t fault;
    json_t *value =
        json_loadb(parser->at, parser->end - parser->at,
                   JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &fault);
    if (value)
        parser->at += fault.position;
    else
        refuse_syntax(parser, MAX(0, fault.line - 1), fault.text);
    return value;
}

static int take_record(struct report *report, json_t *item, struct error *error)
{
    struct record record;
    if (record_from_json(&record, item, error) < 0)
        return -1;
    int rank = record.rank;
    size_t before = report->count;
    if (report_add(report, &record, false) < 0)
        return error_no_memory(error);
    return report->count > before ? 0 : error_set(error, "rank %d is listed twice", rank);
}

static void read_nic(struct fields *fields, void *item)
{
    struct nic_counters *nic = item;
    FIELD_TEXT(fields, "nic", true, nic->name);
    nic->is_management = field_is_true(fields, "management");
    nic->sent = (int64_t)field_number(fields, "sent", 0, MOST_COUNT);
    nic->received = (int64_t)field_number(fields, "received", 0, MOST_COUNT);
}

static int take_host(struct report *report, json_t *item, struct error *error)
{
    struct fields fields = {item, error, false};
    struct host_counters host = {.elapsed = field_seconds(&fields, "elapsed_seconds")};
    FIELD_TEXT(&fields, "host", true, host.host);
    host.wait_status = (int)field_optional(&fields, "wait_status", 0, UINT16_MAX);
    FIELD_LIST(&fields, "nics", true, host.nics, host.nic_count, read_nic);
    if (!fields.failed)
        return report_add_host(report, &host) < 0 ? error_no_memory(error) : 0;
    free(host.nics);
    return -1;
}

/* The other lists are worked out from these two. */
static int parse_list(struct parser *parser, const char *key)
{
    int (*take)(struct report *, json_t *, struct error *) = !strcmp(key, "ranks")   ? take_record
                                                             : !strcmp(key, "hosts") ? take_host
                                                                                     : NULL;
    if (skip(parser, ']'))
        return 0;
    size_t index = 0;
    do {
        json_t *item = parse_value(parser);
        if (!item)
            return -1;
        if (take && !parser->has_fault && take(parser->report, item, &parser->fault) < 0)
            parser->has_fault = error_prefix(&parser->fault, "%s[%zu]: ", key, index);
        json_decref(item);
        index++;
    } while (skip(parser, ','));
    return expect(parser, ']');
}

static int parse_field(struct parser *parser, const char *key)
{
    if (!key)
        return refuse_syntax(parser, 0, "a string expected");
    if (json_object_get(parser->heading, key))
        return refuse_syntax(parser, 0, "duplicate object key");
    if (expect(parser, ':') < 0)
        return -1;
    bool is_list = skip(parser, '[');
    json_t *value = is_list ? json_array() : parse_value(parser);
    if (!value && !is_list)
        return -1;
    if (json_object_set_new(parser->heading, key, value) < 0)
        return error_no_memory(parser->error);
    return is_list ? parse_list(parser, key) : 0;
}

static int parse_document(struct parser *parser)
{
    if (expect(parser, '{') < 0)
        return -1;
    if (!skip(parser, '}')) {
        do {
            json_t *key = parse_value(parser);
            int result = key ? parse_field(parser, json_string_value(key)) : -1;
            json_decref(key);
            if (result < 0)
                return -1;
        } while (skip(parser, ','));
        if (expect(parser, '}') < 0)
            return -1;
    }
    return skip(parser, '\0') || parser->at < parser->end
               ? refuse_syntax(parser, 0, "end of file expected")
               : 0;
}

static int read_heading(struct report *report, json_t *heading, struct error *error)
{
    double version = json_number_value(json_object_get(heading, "version"));
    const char *state = json_string_value(json_object_get(heading, "state"));
    if (version > REPORT_VERSION)
        return error_set(error, "format version %g needs a newer coll-topo", version);
    if (version < 1 || !state || !json_is_array(json_object_get(heading, "ranks")))
        return error_set(error, "not a report; jobs write one with --coll-topo=report=FILE");
    while (strcmp(state, job_state_name(report->state)) != 0)
        if (report->state++ == JOB_FAILED)
            return error_set(error, "\"state\" must be running, finished or failed");
    /* These only describe, so one of another type reads as empty. */
    struct fields fields = {.object = heading};
    FIELD_TEXT(&fields, "job", false, report->job);
    FIELD_TEXT(&fields, "failure", false, report->failure);
    FIELD_TEXT(&fields, "last_stall", false, report->last_stall);
    report->written_ms = (int64_t)field_optional(&fields, "written_ms", 0, MOST_COUNT);
    return 0;
}

int report_parse(struct report *report, const char *text, size_t length, const char *name,
                 struct error *error)
{
    struct parser parser = {name, text, text, text + length, report, json_object(), .error = error};
    *report = (struct report){0};
    int result = parse_document(&parser);
    if (result == 0 && read_heading(report, parser.heading, error) < 0)
        result = error_prefix(error, "%s: ", name);
    if (result == 0 && parser.has_fault)
        result = error_set(error, "%s: %s", name, parser.fault.text);
    if (result == 0 && report_resolve(report) < 0)
        result = error_no_memory(error);
    json_decref(parser.heading);
    if (result < 0)
        report_release(report);
    return result;
}

int report_read(struct report *report, const char *path, struct error *error)
{
    size_t length;
    char *text = file_read_text(path, REPORT_SIZE_LIMIT, &length, error);
    int result = text ? report_parse(report, text, length, path, error) : -1;
    free(text);
    return result;
}
