/* The text format of Prometheus, for node_exporter's textfile collector or a Pushgateway. */
#include <stdlib.h>

#include "launcher/cli/report/report.h"
#include "topo/base/array.h"

#define PREFIX "coll_topo_"

struct label {
    const char *name;
    const char *text; /* NULL: `number` is the value */
    long long number;
};

struct family {
    FILE *out;
    const struct report *report;
    const char *name;
};

static void begin_family(struct family *family, const char *name, const char *type,
                         const char *help)
{
    family->name = name;
    fprintf(family->out, "# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name,
            type);
}

static void print_label(FILE *out, const struct label *label)
{
    fprintf(out, "%s=\"", label->name);
    if (!label->text)
        fprintf(out, "%lld", label->number);
    for (const char *at = label->text; at && *at; at++)
        fprintf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
    fputc('"', out);
}

/* Prometheus keeps the label "job" for itself. */
static void print_sample(const struct family *family, const char *suffix,
                         const struct label *labels, size_t count, double value)
{
    fprintf(family->out, PREFIX "%s%s{", family->name, suffix);
    print_label(family->out, &(struct label){"slurm_job", family->report->job, 0});
    for (size_t i = 0; i < count; i++) {
        fputc(',', family->out);
        print_label(family->out, &labels[i]);
    }
    fprintf(family->out, "} %.15g\n", value);
}

static void print_ranks(struct family *family, const struct diagnosis *diagnosis)
{
    const struct report *report = diagnosis->report;
    begin_family(family, "elapsed_seconds", "gauge", "How long the job has been recorded.");
    print_sample(family, "", NULL, 0, report_elapsed(report));
    begin_family(family, "failed", "gauge", "1 if the job has failed.");
    print_sample(family, "", NULL, 0, report->state == JOB_FAILED);
    begin_family(family, "running", "gauge", "1 until the job has ended.");
    print_sample(family, "", NULL, 0, report->state == JOB_RUNNING);
    begin_family(family, "stalled_seconds", "gauge", "How long the job has been stalled, or 0.");
    print_sample(family, "", NULL, 0, diagnosis->stall.seconds);
    begin_family(family, "stragglers", "gauge", "How many ranks, NICs and uplinks are accused.");
    print_sample(family, "", NULL, 0, (double)diagnosis->count);

    begin_family(family, "straggler_cost_seconds", "gauge", "What a straggler has cost the job.");
    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct straggler *straggler = &diagnosis->stragglers[i];
        const struct part *part = &straggler->part;
        struct label labels[] = {{"kind", straggler_kind(straggler), 0},
                                 {"part", part_kind_name(part->kind), 0},
                                 {"host", part->record->host, 0},
                                 {"rank", NULL, part->record->rank},
                                 {"rail", NULL, part->rail}};
        print_sample(family, "", labels, ARRAY_LENGTH(labels) - (part->kind == PART_RANK),
                     straggler->cost);
    }
    begin_family(family, "rank_late_seconds", "gauge", "How much later than most a rank arrived.");
    for (size_t i = 0; i < report->count; i++) {
        const struct record *record = &report->records[i];
        struct label labels[] = {{"host", record->host, 0}, {"rank", NULL, record->rank}};
        print_sample(family, "", labels, ARRAY_LENGTH(labels), diagnosis->lateness[i].seconds);
    }
}

/* The mean size may drift from one report to the next, and a label must not. */
static void label_operation(struct label labels[4], const struct operation *operation)
{
    int size_class = size_class_of((uint64_t)operation->bytes);
    labels[0] = (struct label){"operation", collective_name(operation->collective), 0};
    labels[1] = (struct label){"ranks", NULL, operation->ranks};
    labels[2] = (struct label){"min_bytes", NULL, size_class ? 1LL << (size_class - 1) : 0};
    labels[3] = (struct label){"hosts", NULL, operation->hosts};
}

static void print_operations(struct family *family, const struct operation *operations,
                             size_t count)
{
    struct label labels[5];
    begin_family(family, "operation_seconds", "summary", "How long calls take.");
    for (const struct operation *row = operations; row < operations + count; row++) {
        const char *quantiles[] = {"0.5", "0.99", "1"};
        double values[] = {row->p50, row->p99, row->longest};
        label_operation(labels, row);
        for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
            labels[4] = (struct label){"quantile", quantiles[i], 0};
            print_sample(family, "", labels, 5, values[i]);
        }
        print_sample(family, "_sum", labels, 4, row->seconds);
        print_sample(family, "_count", labels, 4, (double)row->calls);
    }
    begin_family(family, "operation_bus_bytes_per_second", "gauge", "Bus bandwidth.");
    for (const struct operation *row = operations; row < operations + count; row++) {
        label_operation(labels, row);
        print_sample(family, "", labels, 4, operation_bus_rate(row));
    }
}

static void print_nics(struct family *family, const struct traffic_table *traffic, bool as_rates)
{
    for (size_t i = 0; i < traffic->host_count; i++) {
        for (int rail = 0; rail < traffic->rail_count; rail++) {
            const struct link *nic = &traffic->hosts[i].rails[rail];
            struct label labels[] = {
                {"host", traffic->hosts[i].name, 0}, {"rail", NULL, rail}, {"nic", nic->nic, 0}};
            if (nic->bytes)
                print_sample(family, "", labels, ARRAY_LENGTH(labels),
                             as_rates ? link_rate(nic) : (double)nic->bytes);
        }
    }
}

int prometheus_print(FILE *out, const void *data)
{
    const struct diagnosis *diagnosis = data;
    struct family family = {.out = out, .report = diagnosis->report};
    struct traffic_table traffic;
    size_t count;
    struct operation *operations = report_operations(diagnosis->report, &count);
    int result = traffic_table_init(&traffic, diagnosis->report) == 0 && operations ? 0 : -1;
    if (result == 0) {
        print_ranks(&family, diagnosis);
        print_operations(&family, operations, count);
        begin_family(&family, "nic_sent_bytes_total", "counter", "What collectives have sent.");
        print_nics(&family, &traffic, false);
        begin_family(&family, "nic_link_bytes_per_second", "gauge",
                     "The rate of a link from this NIC, while it is busy.");
        print_nics(&family, &traffic, true);
    }
    traffic_table_release(&traffic);
    free(operations);
    return result;
}
