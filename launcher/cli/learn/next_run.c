/* What `coll-topo report` says of the next run: the job's shape, and what like= would gain on the
 * same hosts. A report tells each host's leaf group, and no more of the fabric. */
#include "launcher/cli/learn/learn.h"
#include "launcher/output/loads.h"
#include "launcher/planner.h"
#include "topo/base/ints.h"
#include "topo/base/phrase.h"
#include "topo/base/table.h"
#include "topo/fabric/build.h"

#define LEAST_GAIN 1.02

struct next_run {
    struct learned_shape shape;
    bool predicted, knows_leaves;
    struct loads before, after;
};

/* The hosts of a report, in the order of their lowest ranks. */
struct past_run {
    struct request_host *hosts;
    int host_count;
    int *host_of;
    struct fabric *fabric;
};

static void add_host(struct builder *builder, const struct record *record)
{
    char name[32];
    snprintf(name, sizeof name, "leaf%d", record->leaf);
    int host = builder_host(builder, record->host);
    if (record->leaf >= 0)
        builder_port(builder,
                     (struct fabric_port){.host = host, .leaf = builder_switch(builder, 0, name)});
}

static int recall_run(struct past_run *run, const struct report *report)
{
    struct builder *builder = builder_create(false);
    struct table names = {0};
    run->hosts = calloc(report->count, sizeof *run->hosts);
    run->host_of = ints_create((int)report->count, 0);
    int result = run->hosts && run->host_of ? 0 : -1;
    for (size_t rank = 0; result == 0 && rank < report->count; rank++) {
        const struct record *record = &report->records[rank];
        int host = table_find_name(&names, record->host);
        if (host < 0) {
            run->hosts[host = run->host_count++].name = record->host;
            result = table_add_name(&names, record->host, host);
            add_host(builder, record);
        }
        run->hosts[run->host_of[rank] = host].tasks++;
    }
    table_clear(&names);
    run->fabric = builder_finish(builder, NULL);
    return run->fabric ? result : -1;
}

static int compare_placements(struct next_run *next_run, const struct past_run *run,
                              const struct matrix *traffic)
{
    struct plan *plan = plan_create(&(struct plan_request){.hosts = run->hosts,
                                                           .host_count = run->host_count,
                                                           .fabric = run->fabric,
                                                           .traffic = traffic,
                                                           .offline = true},
                                    NULL, NULL);
    next_run->predicted = plan && loads_measure(plan, run->host_of, &next_run->before) == 0 &&
                          loads_measure(plan, plan->host_of, &next_run->after) == 0;
    next_run->knows_leaves = run->fabric->group_count > 1;
    plan_destroy(plan);
    return next_run->predicted ? 0 : -1;
}

/* With nothing but collectives of the whole job, like= gives the plain order. */
static bool has_structure(const struct job_traffic *job)
{
    for (size_t i = 0; i < job->groups.count; i++)
        if (job->groups.items[i].size > 1 && job->groups.items[i].size < job->ranks)
            return true;
    for (size_t i = 0; i < job->report->count; i++)
        if (job->report->records[i].sent_count)
            return true;
    return false;
}

static int predict(struct next_run *next_run, const struct job_traffic *job)
{
    struct past_run run = {0};
    struct matrix traffic = {0};
    int result = job_traffic_matrix(job, &traffic) < 0 ? -1 : recall_run(&run, job->report);
    if (result == 0 && run.host_count > 1 && matrix_total(&traffic) > 0)
        result = compare_placements(next_run, &run, &traffic);
    matrix_clear(&traffic);
    fabric_destroy(run.fabric);
    free(run.hosts);
    free(run.host_of);
    return result;
}

static int next_run_init(struct next_run *next_run, const struct report *report)
{
    struct job_traffic job;
    int result = job_traffic_init(&job, report);
    *next_run = (struct next_run){0};
    if (result == 0 && job.ranks > 1 && job.ranks == (int64_t)report->count) {
        next_run->shape = learn_shape(&job);
        result = has_structure(&job) ? predict(next_run, &job) : 0;
    }
    report_groups_release(&job.groups);
    return result;
}

/* How many times less the busiest link carries: 0 for nothing at all. A narrow uplink is as fast as
 * one host, and a wide one never limits. */
static double gain_of(const struct next_run *next_run, bool narrow)
{
    const struct loads *before = &next_run->before, *after = &next_run->after;
    double was = MAX(before->busiest_host, narrow ? before->busiest_way_up : 0);
    double is = MAX(after->busiest_host, narrow ? after->busiest_way_up : 0);
    return is > 0 ? was / is : was == 0;
}

static void print_change(FILE *out, const char *label, double before, double after)
{
    fprintf(out, "  %-16s%10s, then %s\n", label, bytes_figure(before).text,
            bytes_figure(after).text);
}

static void print_prediction(FILE *out, const struct next_run *next_run, const char *path)
{
    const struct loads *before = &next_run->before, *after = &next_run->after;
    double wide = gain_of(next_run, false), narrow = gain_of(next_run, true);
    if (wide > 0 && MAX(wide, narrow) < LEAST_GAIN &&
        before->between_hosts <= LEAST_GAIN * after->between_hosts &&
        before->between_leaves <= LEAST_GAIN * after->between_leaves) {
        fputs("\nOn these hosts, like= would find no better placement.\n", out);
        return;
    }
    fprintf(out, "\nOn these hosts, --coll-topo=like=%s would move less:\n", path);
    print_change(out, "between hosts", before->between_hosts, after->between_hosts);
    if (next_run->knows_leaves)
        print_change(out, "between leaves", before->between_leaves, after->between_leaves);
    if (wide == 0)
        fputs("Predicted: none of this traffic would use the network.\n", out);
    else if (!next_run->knows_leaves)
        fprintf(out, "Predicted: this traffic would go %.1f times as fast.\n", wide);
    else
        fprintf(out,
                "Predicted: this traffic would go %.1f times as fast where a leaf's uplink is like "
                "one host's link,\nand %.1f times where uplinks never limit.\n",
                narrow, wide);
}

int learn_print_next_run(FILE *out, const struct report *report, const char *path)
{
    struct next_run next_run;
    if (next_run_init(&next_run, report) < 0)
        return -1;
    if (next_run.shape.spec[0])
        fprintf(out, "\nThis shape carries %.0f%% of the job's bytes:\n  --coll-topo=%s\n",
                100 * next_run.shape.share, next_run.shape.spec);
    if (next_run.predicted)
        print_prediction(out, &next_run, path);
    return 0;
}

static json_t *describe_gain(double gain)
{
    return gain > 0 ? json_real(gain) : json_null();
}

static json_t *describe_prediction(const struct next_run *next_run)
{
    const struct loads *before = &next_run->before, *after = &next_run->after;
    return json_pack("{s:[ff], s:[ff], s:o, s:o}", "between_hosts", before->between_hosts,
                     after->between_hosts, "between_leaves", before->between_leaves,
                     after->between_leaves, "gain_narrow", describe_gain(gain_of(next_run, true)),
                     "gain_wide", describe_gain(gain_of(next_run, false)));
}

json_t *learn_describe_next_run(const struct report *report)
{
    struct next_run next_run;
    if (next_run_init(&next_run, report) < 0)
        return NULL;
    return json_pack("{s:s*, s:o*}", "spec", next_run.shape.spec[0] ? next_run.shape.spec : NULL,
                     "like", next_run.predicted ? describe_prediction(&next_run) : NULL);
}
