/* Measures the cost model's constants: between rank 0 and one partner on each level, and then the
 * rails' latency in a call of all ranks. */
#include <stdio.h>

#include "launcher/cli/bench/workload.h"
#include "runtime/coll/select/tuning.h"
#include "runtime/telemetry/diagnosis/diagnosis.h"
#include "topo/base/array.h"

#define FIRST_BYTES (256 << 10)
#define MOST_BYTES (16 << 20)
#define LONG_ENOUGH_SECONDS 0.05

/* In an all-gather of two ranks each sends its part to the other, as neighbours in a ring do. */
static int time_exchange(struct workload *load, size_t part, double *seconds, struct error *error)
{
    static const struct bench_options options = {.warmups = -1};
    struct measurement measurement;
    workload_resize(load, 2 * part, true);
    if (workload_measure(load, &options, &measurement, error) < 0)
        return -1;
    *seconds = measurement.seconds;
    return measurement.wrong ? error_set(error, "an all-gather gave a wrong result") : 0;
}

/* Messages grow until they take long enough to outlast any burst that the links allow. */
static int measure_pair(ct_group *pair, struct level_cost *cost, struct error *error)
{
    struct workload load;
    struct bench_options options = {
        .collective = ALLGATHER, .type = CT_UINT8, .max_bytes = 2 * MOST_BYTES};
    if (workload_init(&load, pair, &options, error) < 0)
        return -1;
    int result = time_exchange(&load, 8, &cost->alpha, error);
    double seconds = 0;
    for (size_t part = FIRST_BYTES;
         result == 0 && part <= MOST_BYTES && seconds < LONG_ENOUGH_SECONDS; part *= 4) {
        result = time_exchange(&load, part, &seconds, error);
        cost->beta = (seconds > 2 * cost->alpha ? seconds - cost->alpha : seconds) / (double)part;
    }
    workload_release(&load);
    return result;
}

static int measure_level(ct_group *group, int partner, struct level_cost *cost, struct error *error)
{
    int rank = ct_group_rank(group), result = 0;
    ct_group *pair;
    if (bench_check(ct_group_split(group, rank == 0 || rank == partner ? 0 : -1, 0, &pair), error))
        return -1;
    if (pair) {
        result = measure_pair(pair, cost, error);
        /* The pair spreads its bytes over all rails. */
        if (pair->members.hierarchy->host_count > 1)
            cost->beta *= pair->members.hierarchy->rail_count;
        ct_group_destroy(pair);
    }
    if (result < 0) {
        ct_group_abort(group, "tuning failed");
        return -1;
    }
    return bench_check(ct_barrier(group, NULL), error);
}

static double modelled_seconds(const ct_group *group, double rail_alpha)
{
    struct selection selection = group->runner.selection;
    selection.rail.alpha = rail_alpha;
    return selection_choose(&selection, group->members.hierarchy, ALLREDUCE, 1, 1).seconds;
}

/* A stage of a collective lasts until its slowest message is through, with every rank busy. So the
 * latency that counts is the one at which the model gives the time of a real, tiny allreduce. */
static int measure_latency_under_load(ct_group *group, double *alpha, struct error *error)
{
    static const struct bench_options options = {
        .collective = ALLREDUCE, .type = CT_UINT8, .max_bytes = 1, .warmups = -1};
    struct workload load;
    struct measurement measurement;
    bench_force(group, "leader-doubling");
    if (workload_init(&load, group, &options, error) < 0)
        return -1;
    workload_resize(&load, 1, false);
    int result = workload_measure(&load, &options, &measurement, error);
    workload_release(&load);
    double rest = modelled_seconds(group, 0), stages = modelled_seconds(group, 1) - rest;
    *alpha = MAX(*alpha, (measurement.seconds - rest) / stages);
    return result;
}

static void print_level(const char *name, const struct level_cost *cost)
{
    printf("%-28s%s, %s\n", name, seconds_figure(cost->alpha).text,
           rate_figure(1 / cost->beta).text);
}

int bench_tune(ct_group *group, const struct bench_options *options, struct error *error)
{
    const struct hierarchy *hierarchy = group->members.hierarchy;
    bool leads = ct_group_rank(group) == 0;
    bool has_node = hierarchy->hosts[0].count > 1, has_rail = hierarchy->host_count > 1;
    struct level_cost node = {0}, rail = {0};
    if (!has_node && !has_rail)
        return error_set(error, "tuning needs two ranks or more: start it with srun --coll-topo "
                                "or coll-topo run");
    if (has_node && measure_level(group, hierarchy->ranks[1], &node, error) < 0)
        return -1;
    if (has_rail &&
        measure_level(group, hierarchy->ranks[hierarchy->hosts[1].first], &rail, error) < 0)
        return -1;
    if (has_rail && measure_latency_under_load(group, &rail.alpha, error) < 0)
        return -1;
    if (!leads)
        return 0;
    if (tuning_write(options->tuning_file, has_node ? &node : NULL, has_rail ? &rail : NULL, error))
        return -1;
    if (cli_is_standard_stream(options->tuning_file))
        return 0;
    if (has_node)
        print_level("Inside a host:", &node);
    if (has_rail)
        print_level("Between hosts, on one rail:", &rail);
    printf("To use these, set COLL_TOPO_TUNING=%s\n", options->tuning_file);
    return 0;
}
