#include "runtime/telemetry/diagnosis/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>

#include "topo/base/array.h"

#define HOSTS_NAMED 4

int diagnosis_accuse(struct diagnosis *diagnosis, const struct straggler *straggler)
{
    if (ARRAY_RESERVE(&diagnosis->stragglers, &diagnosis->capacity, diagnosis->count + 1) < 0)
        return -1;
    diagnosis->stragglers[diagnosis->count++] = *straggler;
    return 0;
}

static int costliest_first(const void *left, const void *right)
{
    const struct straggler *a = left, *b = right;
    if (a->cost != b->cost)
        return a->cost > b->cost ? -1 : 1;
    return a->part.record->rank - b->part.record->rank;
}

int diagnosis_init(struct diagnosis *diagnosis, const struct report *report)
{
    *diagnosis = (struct diagnosis){.report = report};
    diagnosis->lateness = calloc(report->count + 1, sizeof *diagnosis->lateness);
    if (!diagnosis->lateness || diagnosis_find_late(diagnosis) < 0 ||
        diagnosis_find_slow(diagnosis) < 0)
        return -1;
    if (diagnosis->count)
        qsort(diagnosis->stragglers, diagnosis->count, sizeof(struct straggler), costliest_first);
    return 0;
}

void diagnosis_release(struct diagnosis *diagnosis)
{
    free(diagnosis->lateness);
    free(diagnosis->stragglers);
}

/* ---- Words ---- */

static struct figure scaled_figure(double value, const char *const units[], int last_unit)
{
    int unit = 0;
    for (; unit < last_unit && value >= 999.5; unit++)
        value /= 1000;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, value < 999.5 ? "%.3g %s" : "%.0f %s", value,
             units[unit]);
    return figure;
}

struct figure seconds_figure(double seconds)
{
    return scaled_figure(seconds * 1e6, (const char *const[]){"us", "ms", "s"}, 2);
}

struct figure rate_figure(double bytes_per_second)
{
    return scaled_figure(bytes_per_second, (const char *const[]){"B/s", "kB/s", "MB/s", "GB/s"}, 3);
}

static PRINTF_LIKE(2, 3) void append(struct phrase *phrase, const char *format, ...)
{
    size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}

/* The runtime knows a leaf only by its hosts. */
static void append_hosts_of_leaf(struct phrase *phrase, const struct report *report, int leaf)
{
    const char *named[HOSTS_NAMED];
    int count = 0;
    for (size_t i = 0; i < report->count; i++) {
        const struct record *record = &report->records[i];
        bool is_new = record->leaf == leaf;
        for (int j = 0; j < count && is_new; j++)
            is_new = strcmp(named[j], record->host) != 0;
        if (is_new && count == HOSTS_NAMED) {
            append(phrase, ", ...");
            return;
        }
        if (is_new) {
            append(phrase, "%s%s", count ? ", " : "", record->host);
            named[count++] = record->host;
        }
    }
}

struct phrase part_describe(const struct report *report, const struct part *part)
{
    const struct record *record = part->record;
    struct phrase phrase = {""};
    if (part->kind == PART_RANK) {
        append(&phrase, "rank %d (%s%s%s)", record->rank, record->host,
               record->gpu[0] ? ", GPU " : "", record->gpu);
    } else if (part->kind == PART_NIC) {
        struct link rails[MAX_RAILS];
        records_sum_rails(record, 1, rails);
        const char *nic = rails[part->rail].nic;
        append(&phrase, "NIC %s%sof %s (rail %d)", nic, *nic ? " " : "", record->host, part->rail);
    } else {
        append(&phrase, "the uplink of the leaf with ");
        append_hosts_of_leaf(&phrase, report, record->leaf);
        append(&phrase, " (rail %d)", part->rail);
    }
    return phrase;
}

struct phrase straggler_describe(const struct report *report, const struct straggler *straggler)
{
    struct phrase phrase = part_describe(report, &straggler->part);
    double elapsed = MAX(report_elapsed(report), straggler->cost);
    append(&phrase, " is %s, and cost the job %s (%.0f%%). ", straggler_kind(straggler),
           seconds_figure(straggler->cost).text, 100 * straggler->cost / elapsed);
    if (straggler->part.kind != PART_RANK) {
        append(&phrase, "Its links ran at %s, and others like them at %s.",
               rate_figure(straggler->own).text, rate_figure(straggler->typical).text);
    } else {
        append(&phrase, "It computed for %s between collectives, and a typical rank for %s.",
               seconds_figure(straggler->own).text, seconds_figure(straggler->typical).text);
        if (straggler->part.record->throttling[0])
            append(&phrase, " Its GPU was throttled: %s.", straggler->part.record->throttling);
    }
    for (int i = 0; i < straggler->rival_count; i++)
        append(&phrase, "%s%s%s", i ? " or " : " The fault may instead be in ",
               part_describe(report, &straggler->rivals[i]).text,
               i + 1 < straggler->rival_count ? "" : ": the same traffic passes there.");
    return phrase;
}
