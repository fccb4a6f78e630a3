/* A ring in leaf order loads every NIC and every uplink in both directions, with one flow each. The
 * links' own meters then go through the same diagnosis as a job's report. */
#include <unistd.h>

#include "launcher/cli/bench/workload.h"
#include "launcher/cli/report/report.h"
#include "runtime/report/document.h"
#include "runtime/report/recording/ledger.h"
#include "runtime/report/recording/links.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define SWEEP_SECONDS 2
#define FIRST_BYTES (1 << 20)
#define MOST_BYTES (128 << 20)
#define LONG_ENOUGH_SECONDS 0.2

static int load_links(ct_group *group, struct error *error)
{
    struct bench_options options = {
        .collective = ALLREDUCE, .type = CT_FLOAT32, .max_bytes = MOST_BYTES, .iterations = 1};
    struct workload load;
    if (workload_init(&load, group, &options, error) < 0)
        return -1;
    int result = 0;
    size_t bytes = FIRST_BYTES;
    for (double spent = 0; result == 0 && spent < SWEEP_SECONDS;) {
        struct measurement measurement;
        workload_resize(&load, bytes, false);
        result = workload_measure(&load, &options, &measurement, error);
        if (result == 0 && measurement.wrong)
            result = load.rank ? -1 : error_set(error, "an allreduce gave a wrong result");
        if (measurement.seconds < LONG_ENOUGH_SECONDS)
            bytes = MIN(2 * bytes, MOST_BYTES);
        spent += measurement.seconds;
    }
    workload_release(&load);
    return result;
}

static char *describe_own_links(ct_group *group, double elapsed)
{
    struct record record;
    struct links links = {0};
    record_identify(&record, group);
    record.elapsed = elapsed;
    links_add_group(&links, group);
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
    if (diagnosis.count)
        result = -1;
    diagnosis_release(&diagnosis);
    return result;
}

int bench_sweep(ct_group *group, const struct bench_options *options, struct error *error)
{
    bool leads = ct_group_rank(group) == 0;
    if (group->roster->hierarchy->host_count < 2)
        return leads ? error_set(error, "a sweep needs two hosts or more: start it with srun "
                                        "--coll-topo")
                     : -1;
    if (leads && isatty(STDERR_FILENO))
        say("loading the links of %d hosts for %d s", group->roster->hierarchy->host_count,
            SWEEP_SECONDS);
    if (!options->algorithm)
        bench_force(group, "rail-ring");
    struct report report = {.state = JOB_FINISHED};
    int64_t start = clock_now();
    int result = load_links(group, error);
    if (result == 0)
        result = gather_records(group, (double)(clock_now() - start) / SECOND, &report, error);
    if (result == 0 && leads)
        result = print_findings(&report, options->json, error);
    report_release(&report);
    return result;
}
