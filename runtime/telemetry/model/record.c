#include "runtime/telemetry/model/record.h"

#include <inttypes.h>
#include <stdio.h>

#include "runtime/telemetry/bandwidth.h"
#include "topo/base/array.h"
#include "topo/base/location.h"

/* Far beyond any job, and small enough that no sum of them overflows. */
#define MOST_SECONDS 1e10
#define MOST_COUNT 1e18

void record_release(struct record *record)
{
    free(record->operations);
    free(record->timelines);
    free(record->links);
    *record = (struct record){0};
}

void copy_printable(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    for (size_t i = 0; i < length; i++)
        to[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
    to[length] = '\0';
}

double operation_bus_rate(const struct operation *operation)
{
    double bytes = operation->bytes * (double)operation->calls;
    double rate = operation->seconds > 0 ? bytes / operation->seconds : 0;
    return rate * bus_factor(operation->collective, operation->ranks);
}

/* ---- Writing ---- */

json_t *operation_to_json(const struct operation *operation)
{
    return json_pack("{ss si sI sI sf sf sf sf sf}", "operation",
                     collective_name(operation->collective), "ranks", operation->ranks, "bytes",
                     (json_int_t)operation->bytes, "calls", (json_int_t)operation->calls, "seconds",
                     operation->seconds, "bus_bytes_per_second", operation_bus_rate(operation),
                     "p50_seconds", operation->p50, "p99_seconds", operation->p99, "max_seconds",
                     operation->longest);
}

static json_t *link_to_json(const struct link *link)
{
    return json_pack("{si ss ss sI sf sf sb}", "rail", link->rail, "nic", link->nic, "peer_host",
                     link->peer_host, "bytes", (json_int_t)link->bytes, "busy_seconds", link->busy,
                     "bytes_per_second", link_rate(link), "lost", link->lost);
}

static json_t *timeline_to_json(const struct timeline *timeline)
{
    char group[20];
    snprintf(group, sizeof group, "%016" PRIx64, timeline->group);
    json_t *marks = json_array();
    for (int i = 0; i < timeline->count; i++)
        json_array_append_new(
            marks, json_pack("[ff]", timeline->marks[i].computing, timeline->marks[i].elapsed));
    if (json_array_size(marks) != (size_t)timeline->count) {
        json_decref(marks);
        return NULL;
    }
    return json_pack("{ss sI so}", "group", group, "stride", (json_int_t)timeline->stride, "marks",
                     marks);
}

json_t *record_to_json(const struct record *record)
{
    json_t *operations = json_array(), *links = json_array(), *timelines = json_array();
    for (size_t i = 0; i < record->operation_count; i++)
        json_array_append_new(operations, operation_to_json(&record->operations[i]));
    for (size_t i = 0; i < record->link_count; i++)
        json_array_append_new(links, link_to_json(&record->links[i]));
    for (size_t i = 0; i < record->timeline_count; i++)
        json_array_append_new(timelines, timeline_to_json(&record->timelines[i]));
    return json_pack(
        "{si ss si si ss* ss* sf so so so}", "rank", record->rank, "host", record->host, "pid",
        record->pid, "leaf", record->leaf, "gpu", record->gpu[0] ? record->gpu : NULL, "throttling",
        record->throttling[0] ? record->throttling : NULL, "elapsed_seconds", record->elapsed,
        "operations", operations, "links", links, "timelines", timelines);
}

/* ---- Reading ---- */

/* Reads an object's fields. After the first fault, getters return harmless values. */
struct fields {
    json_t *object;
    struct error *error;
    bool failed;
};

static void refuse(struct fields *fields, const char *key, const char *expected)
{
    if (!fields->failed)
        error_format(fields->error, "\"%s\" must be %s", key, expected);
    fields->failed = true;
}

static bool is_between(json_t *value, double least, double most)
{
    return json_is_number(value) && json_number_value(value) >= least &&
           json_number_value(value) <= most;
}

static double get_number(struct fields *fields, const char *key, double least, double most)
{
    json_t *value = json_object_get(fields->object, key);
    if (is_between(value, least, most))
        return json_number_value(value);
    char expected[64];
    snprintf(expected, sizeof expected, "a number from %g to %g", least, most);
    refuse(fields, key, expected);
    return least;
}

/* A span too short for any clock would make rates infinite. */
static double get_seconds(struct fields *fields, const char *key)
{
    double seconds = get_number(fields, key, 0, MOST_SECONDS);
    return seconds < 1e-10 ? 0 : seconds;
}

static const char *get_text(struct fields *fields, const char *key, bool required)
{
    json_t *value = json_object_get(fields->object, key);
    if (!json_is_string(value) && (required || value))
        refuse(fields, key, "a string");
    return json_is_string(value) ? json_string_value(value) : "";
}

static void read_operation(struct fields *fields, void *item)
{
    struct operation *operation = item;
    const char *name = get_text(fields, "operation", true);
    while (operation->collective < COLLECTIVE_COUNT &&
           strcmp(name, collective_name(operation->collective)) != 0)
        operation->collective++;
    if (operation->collective == COLLECTIVE_COUNT)
        refuse(fields, "operation", "the name of one");
    operation->ranks = (int)get_number(fields, "ranks", 1, INT32_MAX);
    operation->bytes = get_number(fields, "bytes", 0, MOST_COUNT);
    operation->calls = (int64_t)get_number(fields, "calls", 1, MOST_COUNT);
    operation->seconds = get_seconds(fields, "seconds");
    operation->p50 = get_seconds(fields, "p50_seconds");
    operation->p99 = get_seconds(fields, "p99_seconds");
    operation->longest = get_seconds(fields, "max_seconds");
}

static void read_link(struct fields *fields, void *item)
{
    struct link *link = item;
    link->rail = (int)get_number(fields, "rail", 0, MAX_RAILS - 1);
    copy_printable(link->nic, sizeof link->nic, get_text(fields, "nic", true));
    copy_printable(link->peer_host, sizeof link->peer_host, get_text(fields, "peer_host", true));
    link->bytes = (int64_t)get_number(fields, "bytes", 0, MOST_COUNT);
    link->busy = get_seconds(fields, "busy_seconds");
    link->lost = json_is_true(json_object_get(fields->object, "lost"));
}

static void read_timeline(struct fields *fields, void *item)
{
    struct timeline *timeline = item;
    timeline->group = strtoull(get_text(fields, "group", true), NULL, 16);
    timeline->stride = (int64_t)get_number(fields, "stride", 1, 0x1p50);
    if (timeline->stride & (timeline->stride - 1))
        refuse(fields, "stride", "a power of two");
    json_t *marks = json_object_get(fields->object, "marks");
    struct mark last = {0};
    while (timeline->count < MAX_MARKS) {
        json_t *pair = json_array_get(marks, timeline->count);
        json_t *computing = json_array_get(pair, 0), *elapsed = json_array_get(pair, 1);
        if (!is_between(computing, last.computing, MOST_SECONDS) ||
            !is_between(elapsed, last.elapsed, MOST_SECONDS))
            break;
        last = (struct mark){json_number_value(computing), json_number_value(elapsed)};
        timeline->marks[timeline->count++] = last;
    }
    if (!json_is_array(marks) || json_array_size(marks) != (size_t)timeline->count)
        refuse(fields, "marks", "a short list of rising pairs of seconds");
}

static void *get_list(struct fields *fields, const char *key, size_t item_size, size_t *count,
                      void (*read_item)(struct fields *, void *))
{
    json_t *list = json_object_get(fields->object, key);
    if (!json_is_array(list))
        refuse(fields, key, "a list");
    if (fields->failed || json_array_size(list) == 0)
        return NULL;
    *count = json_array_size(list);
    char *items = calloc(*count, item_size);
    if (!items)
        fields->failed = error_no_memory(fields->error);
    for (size_t i = 0; items && i < *count && !fields->failed; i++) {
        struct fields item = {json_array_get(list, i), fields->error, false};
        read_item(&item, items + i * item_size);
        if (item.failed)
            fields->failed = error_prefix(fields->error, "%s[%zu]: ", key, i);
    }
    return items;
}

int record_from_json(struct record *record, json_t *value, struct error *error)
{
    struct fields fields = {value, error, false};
    *record = (struct record){.rank = (int)get_number(&fields, "rank", 0, INT32_MAX)};
    record->pid = (int)get_number(&fields, "pid", 0, INT32_MAX);
    record->leaf = (int)get_number(&fields, "leaf", -1, INT32_MAX);
    record->elapsed = get_seconds(&fields, "elapsed_seconds");
    copy_printable(record->host, sizeof record->host, get_text(&fields, "host", true));
    copy_printable(record->gpu, sizeof record->gpu, get_text(&fields, "gpu", false));
    copy_printable(record->throttling, sizeof record->throttling,
                   get_text(&fields, "throttling", false));
    record->operations = get_list(&fields, "operations", sizeof *record->operations,
                                  &record->operation_count, read_operation);
    record->links =
        get_list(&fields, "links", sizeof *record->links, &record->link_count, read_link);
    record->timelines = get_list(&fields, "timelines", sizeof *record->timelines,
                                 &record->timeline_count, read_timeline);
    if (fields.failed)
        record_release(record);
    return fields.failed ? -1 : 0;
}
