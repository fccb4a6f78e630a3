#include "launcher/cli/simulate/simulate.h"

#include <float.h>
#include <unistd.h>

#include "launcher/cli/bench/options.h"
#include "launcher/cli/cli.h"
#include "runtime/coll/algorithms/algorithm.h"
#include "runtime/coll/select/pieces.h"
#include "runtime/reduce/reduce.h"
#include "runtime/telemetry/bandwidth.h"
#include "topo/base/array.h"
#include "topo/base/file.h"

#define SIMULATION_VERSION 1

/* Groups this large take seconds to simulate. */
#define SLOW_RANKS 2048

struct predictor {
    const struct simulate_options *options;
    struct simulated_job job;
    const struct algorithm *algorithm; /* of `simulation` */
    struct simulation *simulation;
    json_t *rows; /* with --json */
};

struct prediction {
    size_t bytes, segments;
    struct outcome outcome;
    double bandwidth, bus_bandwidth;
};

static int simulate_algorithm(struct predictor *predictor, const struct algorithm *algorithm,
                              struct error *error)
{
    const struct simulated_job *job = &predictor->job;
    if (algorithm == predictor->algorithm)
        return 0;
    if (job->groups[0]->size >= SLOW_RANKS && isatty(STDERR_FILENO))
        say("building the schedules of %s for %d ranks", algorithm->name, job->groups[0]->size);
    simulation_destroy(predictor->simulation);
    predictor->algorithm = algorithm;
    predictor->simulation = simulation_create(
        &(struct scenario){
            .network = job->network,
            .node = job->selection.node,
            .rail_latency = job->selection.rail.alpha,
            .groups = job->groups,
            .group_count = job->group_count,
            .algorithm = algorithm,
            .collective = predictor->options->bench->collective,
            .root = (int)predictor->options->bench->root,
        },
        error);
    return predictor->simulation ? 0 : -1;
}

static void outcome_repeat(struct outcome *outcome, size_t times, double pause)
{
    double working = outcome->seconds / MAX(outcome->seconds + pause, DBL_MIN);
    outcome->seconds = (outcome->seconds + pause) * (double)times;
    outcome->nic_bytes *= (double)times;
    outcome->uplink_bytes *= (double)times;
    outcome->nic_utilisation *= working;
    outcome->busiest_utilisation *= working;
}

static int predict(struct predictor *predictor, size_t count, struct prediction *row,
                   struct error *error)
{
    const struct bench_options *bench = predictor->options->bench;
    const struct hierarchy *group = predictor->job.groups[0];
    size_t element = type_size(bench->type);
    const struct selection *selection = &predictor->job.selection;
    /* As in the runtime, reducers get a call in pieces, and the ranks agree after each. */
    size_t piece = group->reducer_count && count ? piece_length(count, element) : count;
    struct choice choice = selection_choose(selection, group, bench->collective, piece, element);
    bool uses_reducers = group->reducer_count && choice.algorithm->scope == WITH_REDUCERS;
    if (!uses_reducers && piece < count) {
        struct hierarchy alone = *group;
        alone.reducer_count = 0;
        choice = selection_choose(selection, &alone, bench->collective, piece = count, element);
    }
    size_t pieces = count ? howmany(count, piece) : 1;
    if (simulate_algorithm(predictor, choice.algorithm, error) < 0)
        return -1;
    row->bytes = count * element * collective_parts(bench->collective, group->size);
    row->segments = predictor->options->unpipelined ? 1 : MAX(1, howmany(piece, choice.segment));
    simulation_run(predictor->simulation, (double)row->bytes / (double)pieces,
                   (double)row->segments, &row->outcome);
    if (uses_reducers)
        outcome_repeat(&row->outcome, pieces,
                       selection_choose(selection, group, BARRIER, 1, 1).seconds);
    row->segments *= pieces;
    row->bandwidth = row->outcome.seconds > 0 ? (double)row->bytes / row->outcome.seconds : 0;
    row->bus_bandwidth = row->bandwidth * bus_factor(bench->collective, group->size);
    return 0;
}

static void print_heading(const struct predictor *predictor)
{
    const struct simulated_job *job = &predictor->job;
    const struct selection *costs = &job->selection;
    const char *format = "#%11s %12s %8s %8s %7s %9s %6s %8s %8s  %-17s %s\n";
    printf("# Simulated %s, ranks %d", collective_name(predictor->options->bench->collective),
           job->groups[0]->size);
    if (job->group_count > 1)
        printf(" in each of %d groups", job->group_count);
    printf(", hosts %d, rails %d\n", job->network->request.host_count,
           job->network->request.rail_count);
    printf("# Inside a host %g us and %g GB/s; on a rail %g us and %g GB/s\n#\n",
           costs->node.alpha * 1e6, 1e-9 / costs->node.beta, costs->rail.alpha * 1e6,
           1e-9 / costs->rail.beta);
    printf(format, "size", "time", "algbw", "busbw", "stages", "segments", "NICs", "uplinks",
           "busiest", "algorithm", "busiest link");
    printf("#%11s %12s %8s %8s %24s %8s %8s\n", "(B)", "(us)", "(GB/s)", "(GB/s)", "(busy)",
           "(bytes)", "(busy)");
}

static void print_row(const struct predictor *predictor, const struct prediction *row)
{
    const struct outcome *outcome = &row->outcome;
    int digits = row->bandwidth < 1e8 ? 4 : 2;
    printf("%12zu %12.2f %8.*f %8.*f %7d %9zu %5.0f%% %7.1f%% %7.0f%%  %-17s %s\n", row->bytes,
           outcome->seconds * 1e6, digits, row->bandwidth / 1e9, digits, row->bus_bandwidth / 1e9,
           outcome->stages, row->segments, 100 * outcome->nic_utilisation,
           outcome->nic_bytes > 0 ? 100 * outcome->uplink_bytes / outcome->nic_bytes : 0,
           100 * outcome->busiest_utilisation, predictor->algorithm->name, outcome->busiest_link);
    fflush(stdout);
}

static int append_row(const struct predictor *predictor, const struct prediction *row)
{
    const struct outcome *outcome = &row->outcome;
    return json_array_append_new(
        predictor->rows,
        json_pack(
            "{sI ss sf sf sf si sI sf sf sf ss sf}", "bytes", (json_int_t)row->bytes, "algorithm",
            predictor->algorithm->name, "seconds", outcome->seconds, "algorithm_bytes_per_second",
            row->bandwidth, "bus_bytes_per_second", row->bus_bandwidth, "stages", outcome->stages,
            "segments", (json_int_t)row->segments, "nic_utilisation", outcome->nic_utilisation,
            "nic_bytes", outcome->nic_bytes, "uplink_bytes", outcome->uplink_bytes, "busiest_link",
            outcome->busiest_link, "busiest_link_utilisation", outcome->busiest_utilisation));
}

static int predict_sizes(struct predictor *predictor, struct error *error)
{
    const struct bench_options *bench = predictor->options->bench;
    size_t unit = type_size(bench->type) *
                  collective_parts(bench->collective, predictor->job.groups[0]->size);
    for (int64_t bytes = bench->min_bytes; bytes <= bench->max_bytes;
         bytes = MAX(bytes * bench->factor, 1)) {
        struct prediction row;
        if (bytes > 0 && (size_t)bytes < unit && bytes * bench->factor <= bench->max_bytes)
            continue;
        if (predict(predictor, bytes / MAX(unit, 1), &row, error) < 0)
            return -1;
        if (!predictor->rows)
            print_row(predictor, &row);
        else if (append_row(predictor, &row) < 0)
            return error_no_memory(error);
    }
    return 0;
}

static int print_json(struct predictor *predictor, struct error *error)
{
    const struct simulated_job *job = &predictor->job;
    const struct bench_options *bench = predictor->options->bench;
    json_t *document = json_pack(
        "{si sb ss ss si si si si s[]}", "version", SIMULATION_VERSION, "simulated", true,
        "operation", collective_name(bench->collective), "type", type_name(bench->type), "ranks",
        job->groups[0]->size, "groups", job->group_count, "hosts", job->network->request.host_count,
        "rails", job->network->request.rail_count, "results");
    if (!document)
        return error_no_memory(error);
    predictor->rows = json_object_get(document, "results");
    int result = predict_sizes(predictor, error) < 0 ? -1 : file_write_json("-", document, error);
    json_decref(document);
    return result;
}

static int run(struct predictor *predictor, struct error *error)
{
    const char *algorithm = predictor->options->bench->algorithm;
    if (simulated_job_create(&predictor->job, predictor->options, error) < 0)
        return -1;
    if (predictor->options->bench->root >= predictor->job.groups[0]->size)
        return error_set(error, "--root must be below the group's %d ranks",
                         predictor->job.groups[0]->size);
    if (selection_force(&predictor->job.selection, algorithm ? algorithm : "", error) < 0)
        return -1;
    if (predictor->options->bench->json)
        return print_json(predictor, error);
    print_heading(predictor);
    return predict_sizes(predictor, error);
}

int command_simulate(int argc, char **argv)
{
    struct simulate_options options;
    struct bench_options bench;
    struct error error;
    int status = simulate_parse_options(&options, &bench, argc, argv);
    if (status != GO_ON)
        return status;
    struct predictor predictor = {.options = &options};
    int result = run(&predictor, &error);
    simulation_destroy(predictor.simulation);
    simulated_job_release(&predictor.job);
    return result < 0 ? cli_fail(&error) : EXIT_FINE;
}
