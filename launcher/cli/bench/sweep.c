/* A ring of one rank a host, in leaf order, loads every NIC and every uplink in both directions,
 * with one flow each. It takes the rails in turn, as a weak link would hold up the others too. The
 * links' own meters then go through the same diagnosis as a job's report. */
#include <unistd.h>

#include "launcher/cli/bench/workload.h"
#include "launcher/cli/report/report.h"
#include "launcher/cli/report/weak.h"
#include "runtime/telemetry/document.h"
#include "runtime/telemetry/recording/team.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define SECONDS_PER_RAIL 2
#define FIRST_BYTES (1 << 20)
#define MOST_BYTES (128 << 20)
#define LEAST_BYTES 6e6 /* on each link, in and out, or the diagnosis has too little */
#define LONG_ENOUGH_SECONDS 0.2

static int load_each_rail(const struct workload *load, double *quickest, double *spent,
                          struct error *error)
{
    static const struct bench_options once = {.iterations = 1};
    for (int rail = 0; rail < load->group->members.hierarchy->rail_count; rail++) {
        struct measurement measurement;
        team_confine_to_rails(load->group, 1U << rail);
        if (workload_measure(load, &once, &measurement, error) < 0)
            return -1;
        if (measurement.wrong)
            return load->rank ? -1 : error_set(error, "an allreduce gave a wrong result");
        *quickest = rail ? MIN(*quickest, measurement.seconds) : measurement.seconds;
        *spent += measurement.seconds;
    }
    return 0;
}

static int load_links(ct_group *group, double seconds, struct error *error)
{
    struct bench_options options = {
        .collective = ALLREDUCE, .type = CT_FLOAT32, .max_bytes = MOST_BYTES};
    struct workload load;
    if (workload_init(&load, group, &options, error) < 0)
        return -1;
    int result = 0;
    size_t bytes = FIRST_BYTES;
    for (double spent = 0, quickest = 0, sent = 0;
         result == 0 && (spent < seconds || sent < LEAST_BYTES);) {
        workload_resize(&load, bytes, false);
        result = load_each_rail(&load, &quickest, &spent, error);
        sent += (double)bytes;
        if (quickest < LONG_ENOUGH_SECONDS)
            bytes = MIN(2 * bytes, MOST_BYTES);
    }
    workload_release(&load);
    return result;
}

static char *describe_own_links(ct_group *group, double elapsed)
{
    struct record record;
    struct links links = {0};
    record_identify(&record, &group->world->peers);
    record.elapsed = elapsed;
    links_add_source(&links, &group->world->links);
    links_move_to_record(&links, &record);
    json_t *value = record_to_json(&record);
    char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;
    json_decref(value);
    record_release(&record);
    return text;
}

static int parse_records(const char *texts, int count, size_t room, struct report *report,
                         struct error *error)
{
    int result = 0;
    for (int rank = 0; rank < count && result == 0; rank++) {
        json_t *value = json_loads(texts + rank * room, 0, NULL);
        struct record record;
        result = record_from_json(&record, value, error);
        if (result == 0 && report_add(report, &record, true) < 0)
            result = error_no_memory(error);
        json_decref(value);
    }
    return result;
}

/* Fills `report` on rank 0. */
static int gather_records(ct_group *group, double elapsed, struct report *report,
                          struct error *error)
{
    int count = ct_group_rank(group) == 0 ? ct_group_size(group) : 1;
    char *own = describe_own_links(group, elapsed);
    uint64_t room = own ? strlen(own) + 1 : 1;
    int result = bench_check(ct_allreduce(group, &room, &room, 1, CT_UINT64, CT_MAX, NULL), error);
    char *texts = calloc(count, room);
    if (result == 0 && (!own || !texts)) {
        ct_group_abort(group, "out of memory");
        result = error_no_memory(error);
    } else if (result == 0) {
        memcpy(texts, own, strlen(own) + 1);
        result = bench_check(ct_gather(group, texts, texts, room, CT_UINT8, 0, NULL), error);
    }
    if (result == 0 && ct_group_rank(group) == 0)
        result = parse_records(texts, count, room, report, error);
    free(own);
    free(texts);
    return result;
}

static int print_findings(const struct report *report, bool json, struct error *error)
{
    struct diagnosis diagnosis;
    int result = diagnosis_init(&diagnosis, report);
    if (result == 0)
        result = json ? document_print(stdout, &diagnosis) : words_print_sweep(stdout, &diagnosis);
    if (result < 0)
        error_no_memory(error);
    else
        weak_note_sweep(&diagnosis);
    if (diagnosis.count)
        result = -1;
    diagnosis_release(&diagnosis);
    return result;
}

static int sweep_hosts(ct_group *leaders, const struct bench_options *options, struct error *error)
{
    const struct hierarchy *hierarchy = leaders->members.hierarchy;
    int seconds = SECONDS_PER_RAIL * hierarchy->rail_count;
    bool speaks = ct_group_rank(leaders) == 0;
    if (speaks && isatty(STDERR_FILENO))
        say("loading the links of %d hosts for %d s", hierarchy->host_count, seconds);
    bench_force(leaders, options->algorithm ? options->algorithm : "rail-ring");
    struct report report = {.state = JOB_FINISHED};
    int64_t start = clock_now();
    int result = load_links(leaders, seconds, error);
    if (result == 0)
        result = gather_records(leaders, (double)(clock_now() - start) / SECOND, &report, error);
    if (result == 0 && speaks)
        result = print_findings(&report, options->json, error);
    report_release(&report);
    return result;
}

int bench_sweep(ct_group *group, const struct bench_options *options, struct error *error)
{
    const struct hierarchy *hierarchy = group->members.hierarchy;
    int rank = ct_group_rank(group);
    if (hierarchy->host_count < 2)
        return rank ? -1
                    : error_set(error,
                                "a sweep needs two hosts or more: start it with srun --coll-topo");
    ct_group *leaders;
    if (bench_check(ct_group_split(group, hierarchy->local_of[rank] ? -1 : 0, 0, &leaders), error) <
        0)
        return -1;
    int result = leaders ? sweep_hosts(leaders, options, error) : 0;
    ct_group_destroy(leaders);
    return result;
}
