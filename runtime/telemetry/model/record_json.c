/* A record as JSON. Fields that have nothing to say are left out. */
#include <inttypes.h>
#include <math.h>

#include "runtime/telemetry/model/record.h"
#include "topo/base/array.h"
#include "topo/base/location.h"

static const char *const activities[] = {"computing", "waiting", "ended"};

/* ---- Writing ---- */

static json_t *text_if_any(const char *text)
{
    return *text ? json_string(text) : NULL;
}

static json_t *number_above(double value, int floor)
{
    return value > floor ? json_integer((json_int_t)value) : NULL;
}

static json_t *flag_if_set(bool flag)
{
    return flag ? json_true() : NULL;
}

static json_t *list_to_json(const void *items, size_t count, size_t item_size,
                            json_t *(*convert)(const void *))
{
    json_t *list = json_array();
    for (size_t i = 0; list && i < count; i++) {
        if (json_array_append_new(list, convert((const char *)items + i * item_size)) < 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

#define LIST(items, count, convert) list_to_json(items, count, sizeof *(items), convert)
#define LIST_IF_ANY(items, count, convert) ((count) ? LIST(items, count, convert) : NULL)

json_t *operation_to_json(const struct operation *operation)
{
    return json_pack(
        "{ss si so* sI sI sf sf sf sf sf}", "operation", collective_name(operation->collective),
        "ranks", operation->ranks, "hosts", number_above(operation->hosts, 0), "bytes",
        (json_int_t)operation->bytes, "calls", (json_int_t)operation->calls, "seconds",
        operation->seconds, "bus_bytes_per_second", operation_bus_rate(operation), "p50_seconds",
        operation->p50, "p99_seconds", operation->p99, "max_seconds", operation->longest);
}

json_t *bytes_to_json(const int64_t bytes[COLLECTIVE_COUNT])
{
    json_t *object = json_object();
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        if (bytes[collective])
            json_object_set_new(object, collective_name(collective),
                                json_integer(bytes[collective]));
    return object;
}

json_t *group_id_to_json(uint64_t group)
{
    return json_sprintf("%016" PRIx64, group);
}

static json_t *write_operation(const void *item)
{
    return operation_to_json(item);
}

static json_t *write_link(const void *item)
{
    const struct link *link = item;
    return json_pack("{si ss ss sI sf sf sb so* so* so* so*}", "rail", link->rail, "nic", link->nic,
                     "peer_host", link->peer_host, "bytes", (json_int_t)link->bytes, "busy_seconds",
                     link->busy, "bytes_per_second", link_rate(link), "lost", link->lost,
                     "peak_bytes_per_second", number_above(link->peak, 0), "samples",
                     number_above(link->samples, 0), "step_bytes",
                     number_above(link->step_bytes, 0), "peer", number_above(link->peer, 0));
}

static json_t *write_mark(const void *item)
{
    const struct mark *mark = item;
    return json_pack("[ffo*]", mark->computing, mark->elapsed,
                     mark->preempted > 0 ? json_real(mark->preempted) : NULL);
}

static json_t *write_timeline(const void *item)
{
    const struct timeline *timeline = item;
    return json_pack("{so sI so}", "group", group_id_to_json(timeline->group), "stride",
                     (json_int_t)timeline->stride, "marks",
                     LIST(timeline->marks, timeline->count, write_mark));
}

static json_t *write_transfer(const void *item)
{
    const struct peer_bytes *transfer = item;
    return json_pack("[iI]", transfer->peer, (json_int_t)transfer->bytes);
}

static json_t *write_membership(const void *item)
{
    const struct membership *member = item;
    const struct position *at = &member->position;
    return json_pack("{so si si so sI so* so* so* so* so* so* so* so*}", "group",
                     group_id_to_json(member->group), "size", member->size, "index", member->index,
                     "bytes", bytes_to_json(member->bytes), "entered", (json_int_t)member->entered,
                     "call", text_if_any(at->call), "number", number_above((double)at->number, 0),
                     "peer", number_above(at->peer, -1), "inside", flag_if_set(at->inside),
                     "unread", flag_if_set(at->unread), "unsent", flag_if_set(at->unsent), "sent",
                     LIST_IF_ANY(member->sent, member->sent_count, write_transfer), "links",
                     LIST_IF_ANY(member->links, member->link_count, write_link));
}

json_t *record_to_json(const struct record *record)
{
    return json_pack(
        "{si ss si si so* so* so* so* so* so* so* so* ss sf sf sf sI so so so so so}", "rank",
        record->rank, "host", record->host, "pid", record->pid, "leaf", record->leaf, "place",
        number_above(record->place, -1), "stage", number_above(record->stage, -1), "gpu",
        text_if_any(record->gpu), "throttling", text_if_any(record->throttling), "nccl",
        flag_if_set(record->uses_nccl), "untimed", flag_if_set(record->is_untimed), "sockets",
        flag_if_set(record->uses_sockets), "host_bytes_per_second",
        number_above(record->host_rate, 0), "activity", activities[record->activity],
        "elapsed_seconds", record->elapsed, "quiet_seconds", record->quiet, "period_seconds",
        record->period, "taken_ms", (json_int_t)record->taken_ms, "operations",
        LIST(record->operations, record->operation_count, write_operation), "links",
        LIST(record->links, record->link_count, write_link), "sent",
        LIST(record->sent, record->sent_count, write_transfer), "memberships",
        LIST(record->memberships, record->membership_count, write_membership), "timelines",
        LIST(record->timelines, record->timeline_count, write_timeline));
}

/* ---- Reading ---- */

static enum collective collective_named(const char *name)
{
    enum collective collective = 0;
    while (collective < COLLECTIVE_COUNT && strcmp(name, collective_name(collective)) != 0)
        collective++;
    return collective;
}

static void read_operation(struct fields *fields, void *item)
{
    struct operation *operation = item;
    operation->collective = collective_named(field_text(fields, "operation", true));
    if (operation->collective == COLLECTIVE_COUNT)
        field_refuse(fields, "operation", "the name of one");
    operation->ranks = (int)field_number(fields, "ranks", 1, INT32_MAX);
    operation->hosts = (int)field_optional(fields, "hosts", 0, operation->ranks);
    operation->bytes = field_number(fields, "bytes", 0, MOST_COUNT);
    operation->calls = (int64_t)field_number(fields, "calls", 1, MOST_COUNT);
    operation->seconds = field_seconds(fields, "seconds");
    operation->p50 = field_seconds(fields, "p50_seconds");
    operation->p99 = field_seconds(fields, "p99_seconds");
    operation->longest = field_seconds(fields, "max_seconds");
}

static void read_link(struct fields *fields, void *item)
{
    struct link *link = item;
    link->rail = (int)field_number(fields, "rail", 0, MAX_RAILS - 1);
    FIELD_TEXT(fields, "nic", true, link->nic);
    FIELD_TEXT(fields, "peer_host", true, link->peer_host);
    link->bytes = (int64_t)field_number(fields, "bytes", 0, MOST_COUNT);
    link->busy = field_seconds(fields, "busy_seconds");
    link->lost = field_is_true(fields, "lost");
    link->peak = floorf((float)field_optional(fields, "peak_bytes_per_second", 0, MOST_COUNT / 2));
    link->samples = (int32_t)field_optional(fields, "samples", 0, INT32_MAX);
    link->step_bytes = (int32_t)field_optional(fields, "step_bytes", 0, INT32_MAX);
    link->peer = (int32_t)field_optional(fields, "peer", 0, INT32_MAX);
}

static bool read_marks(struct timeline *timeline, const json_t *marks)
{
    struct mark last = {0};
    for (int i = 0; i < timeline->count; i++) {
        json_t *mark = json_array_get(marks, i), *preempted = json_array_get(mark, 2);
        json_t *computing = json_array_get(mark, 0), *elapsed = json_array_get(mark, 1);
        if (!json_is_between(computing, last.computing, MOST_SECONDS) ||
            !json_is_between(elapsed, last.elapsed, MOST_SECONDS) ||
            (preempted && !json_is_between(preempted, 0, MOST_SECONDS)))
            return false;
        timeline->marks[i] = last = (struct mark){
            json_number_value(computing), json_number_value(elapsed), json_number_value(preempted)};
    }
    return true;
}

static void read_timeline(struct fields *fields, void *item)
{
    struct timeline *timeline = item;
    timeline->group = strtoull(field_text(fields, "group", true), NULL, 16);
    timeline->stride = (int64_t)field_number(fields, "stride", 1, 0x1p50);
    if (timeline->stride & (timeline->stride - 1))
        field_refuse(fields, "stride", "a power of two");
    json_t *marks = json_object_get(fields->object, "marks");
    timeline->count = (int)MIN(json_array_size(marks), MAX_MARKS);
    if (!(timeline->marks = calloc(MAX(1, timeline->count), sizeof *timeline->marks)))
        fields->failed = error_no_memory(fields->error);
    else if (!json_is_array(marks) || json_array_size(marks) > MAX_MARKS ||
             !read_marks(timeline, marks))
        field_refuse(fields, "marks", "a short list of rising pairs of seconds");
}

static void read_transfer(struct fields *fields, void *item)
{
    json_t *peer = json_array_get(fields->object, 0), *bytes = json_array_get(fields->object, 1);
    if (json_is_between(peer, 0, INT32_MAX) && json_is_between(bytes, 0, MOST_COUNT))
        *(struct peer_bytes *)item =
            (struct peer_bytes){(int)json_number_value(peer), (int64_t)json_number_value(bytes)};
    else
        fields->failed = error_set(fields->error, "it must be a rank and a number of bytes");
}

static void read_bytes(struct fields *fields, int64_t bytes[COLLECTIVE_COUNT])
{
    struct fields sizes = {json_object_get(fields->object, "bytes"), fields->error, fields->failed};
    if (!json_is_object(sizes.object))
        field_refuse(&sizes, "bytes", "an object");
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++)
        bytes[collective] =
            (int64_t)field_optional(&sizes, collective_name(collective), 0, MOST_COUNT);
    fields->failed = sizes.failed;
}

static void read_membership(struct fields *fields, void *item)
{
    struct membership *member = item;
    member->group = strtoull(field_text(fields, "group", true), NULL, 16);
    member->size = (int)field_number(fields, "size", 1, MOST_RANKS);
    member->index = (int)field_number(fields, "index", 0, member->size - 1);
    read_bytes(fields, member->bytes);
    member->entered = (int64_t)field_optional(fields, "entered", 0, MOST_COUNT);
    member->position = (struct position){
        .inside = field_is_true(fields, "inside"),
        .unread = field_is_true(fields, "unread"),
        .unsent = field_is_true(fields, "unsent"),
        .peer = (int)field_optional(fields, "peer", -1, member->size - 1),
        .number = (int64_t)field_optional(fields, "number", 0, MOST_COUNT),
    };
    FIELD_TEXT(fields, "call", false, member->position.call);
    FIELD_LIST(fields, "sent", false, member->sent, member->sent_count, read_transfer);
    FIELD_LIST(fields, "links", false, member->links, member->link_count, read_link);
}

static void read_state(struct fields *fields, struct record *record)
{
    const char *activity = field_text(fields, "activity", false);
    for (size_t i = 0; i < ARRAY_LENGTH(activities); i++)
        if (strcmp(activity, activities[i]) == 0)
            record->activity = (enum activity)i;
    record->elapsed = field_seconds(fields, "elapsed_seconds");
    record->quiet = field_optional(fields, "quiet_seconds", 0, MOST_SECONDS);
    record->period = field_optional(fields, "period_seconds", 0, MOST_SECONDS);
    record->taken_ms = (int64_t)field_optional(fields, "taken_ms", 0, MOST_COUNT);
}

int record_from_json(struct record *record, json_t *value, struct error *error)
{
    struct fields *fields = &(struct fields){value, error, false};
    *record = (struct record){.rank = (int)field_number(fields, "rank", 0, INT32_MAX)};
    record->pid = (int)field_number(fields, "pid", 0, INT32_MAX);
    record->leaf = (int)field_number(fields, "leaf", -1, INT32_MAX);
    record->place = (int)field_optional(fields, "place", -1, INT32_MAX);
    record->stage = (int)field_optional(fields, "stage", -1, INT32_MAX);
    record->uses_nccl = field_is_true(fields, "nccl");
    record->is_untimed = field_is_true(fields, "untimed");
    record->uses_sockets = field_is_true(fields, "sockets");
    record->host_rate = field_optional(fields, "host_bytes_per_second", 0, MOST_COUNT);
    read_state(fields, record);
    FIELD_TEXT(fields, "host", true, record->host);
    FIELD_TEXT(fields, "gpu", false, record->gpu);
    FIELD_TEXT(fields, "throttling", false, record->throttling);
    FIELD_LIST(fields, "operations", true, record->operations, record->operation_count,
               read_operation);
    FIELD_LIST(fields, "links", true, record->links, record->link_count, read_link);
    FIELD_LIST(fields, "timelines", true, record->timelines, record->timeline_count, read_timeline);
    FIELD_LIST(fields, "sent", false, record->sent, record->sent_count, read_transfer);
    FIELD_LIST(fields, "memberships", false, record->memberships, record->membership_count,
               read_membership);
    if (fields->failed)
        record_release(record);
    record->sent_count = peer_bytes_combine(record->sent, record->sent_count);
    return fields->failed ? -1 : 0;
}
