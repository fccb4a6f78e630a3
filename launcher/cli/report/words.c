#include <inttypes.h>

#include "launcher/cli/report/report.h"
#include "topo/base/array.h"

#define STRAGGLERS_SHOWN 20
#define LINE_WIDTH 96

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_item(FILE *out, size_t number, const char *text)
{
    int column = fprintf(out, "%3zu.", number);
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + length >= LINE_WIDTH)
            column = fprintf(out, "\n    ") - 1;
        column += fprintf(out, " %.*s", length, text);
        text += length + (text[length] == ' ');
    }
    fputc('\n', out);
}

static void print_stragglers(FILE *out, const struct diagnosis *diagnosis, const char *heading)
{
    fprintf(out, "%s, worst first:\n", heading);
    for (size_t i = 0; i < MIN(diagnosis->count, STRAGGLERS_SHOWN); i++)
        print_item(out, i + 1,
                   straggler_describe(diagnosis->report, &diagnosis->stragglers[i]).text);
    if (diagnosis->count > STRAGGLERS_SHOWN)
        fprintf(out, "     and %zu more, which --json lists\n",
                diagnosis->count - STRAGGLERS_SHOWN);
}

static void print_losses(FILE *out, const struct traffic_table *traffic)
{
    for (int rail = 0; rail < traffic->rail_count; rail++) {
        size_t count = 0;
        for (size_t i = 0; i < traffic->host_count; i++) {
            if (!traffic->hosts[i].rails[rail].lost)
                continue;
            if (count++ == 0)
                fprintf(out, "Rail %d lost connections on %s", rail, traffic->hosts[i].name);
            else
                fprintf(out, ", %s", traffic->hosts[i].name);
        }
        if (count)
            fputs("; their traffic took other rails.\n", out);
    }
}

static void print_heading(FILE *out, const struct report *report, size_t hosts)
{
    static const char *const states[] = {"was still running after", "finished after",
                                         "failed after"};
    fprintf(out, "%s%s %s %s. %zu rank%s on %zu host%s reported.\n",
            report->job[0] ? "Job " : "The job", report->job, states[report->state],
            seconds_figure(report_elapsed(report)).text, report->count, plural(report->count),
            hosts, plural(hosts));
    if (report->failure[0])
        fprintf(out, "%s: %s\n", report->state == JOB_FAILED ? "Cause" : "A group failed earlier",
                report->failure);
}

static int print_operations(FILE *out, const struct report *report)
{
    size_t count;
    struct operation *operations = report_operations(report, &count);
    if (!operations)
        return -1;
    if (count)
        fprintf(out, "\n%-16s %6s %12s %10s %10s %10s %10s %10s\n", "operation", "ranks", "bytes",
                "calls", "busbw", "p50", "p99", "max");
    for (const struct operation *row = operations; row < operations + count; row++)
        fprintf(out, "%-16s %6d %12.0f %10" PRId64 " %10s %10s %10s %10s\n",
                collective_name(row->collective), row->ranks, row->bytes, row->calls,
                rate_figure(operation_bus_rate(row)).text, seconds_figure(row->p50).text,
                seconds_figure(row->p99).text, seconds_figure(row->longest).text);
    free(operations);
    return 0;
}

static void print_rails(FILE *out, const struct report *report)
{
    struct link rails[MAX_RAILS];
    int count = records_sum_rails(report->records, report->count, rails);
    if (count)
        fprintf(out, "\n%-6s %16s %18s\n", "rail", "bytes", "rate of a link");
    for (int i = 0; i < count; i++)
        fprintf(out, "%-6d %16" PRId64 " %18s\n", i, rails[i].bytes,
                rate_figure(link_rate(&rails[i])).text);
}

int words_print(FILE *out, const void *data)
{
    const struct diagnosis *diagnosis = data;
    struct traffic_table traffic;
    int result = traffic_table_init(&traffic, diagnosis->report);
    if (result == 0) {
        print_heading(out, diagnosis->report, traffic.host_count);
        print_losses(out, &traffic);
        fputc('\n', out);
        if (diagnosis->count)
            print_stragglers(out, diagnosis, "Stragglers");
        else
            fputs("No stragglers: no rank stands out as late, and no link as slow.\n", out);
        result = print_operations(out, diagnosis->report);
        print_rails(out, diagnosis->report);
    }
    free(traffic.hosts);
    return result;
}

static void print_nics(FILE *out, const struct traffic_table *traffic)
{
    int width = (int)strlen("sent from");
    for (size_t i = 0; i < traffic->host_count; i++)
        width = MAX(width, (int)strlen(traffic->hosts[i].name));
    fprintf(out, "%-*s", width, "sent from");
    for (int rail = 0; rail < traffic->rail_count; rail++)
        fprintf(out, " %*s %d", rail < 10 ? 9 : 8, "rail", rail);
    for (size_t i = 0; i < traffic->host_count; i++) {
        const struct host_traffic *host = &traffic->hosts[i];
        fprintf(out, "\n%-*s", width, host->name);
        for (const struct link *nic = host->rails; nic < host->rails + traffic->rail_count; nic++)
            fprintf(out, " %11s",
                    nic->lost    ? "lost"
                    : nic->bytes ? rate_figure(link_rate(nic)).text
                                 : "unused");
    }
    fputs("\n\n", out);
}

int words_print_sweep(FILE *out, const void *data)
{
    const struct diagnosis *diagnosis = data;
    struct traffic_table traffic;
    int result = traffic_table_init(&traffic, diagnosis->report);
    if (result == 0) {
        print_nics(out, &traffic);
        print_losses(out, &traffic);
        if (diagnosis->count)
            print_stragglers(out, diagnosis, "Weak links");
        else
            fputs("No weak links: no NIC or uplink is much slower than the others.\n", out);
    }
    free(traffic.hosts);
    return result;
}
