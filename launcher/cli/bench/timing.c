#include "launcher/cli/bench/workload.h"
#include "runtime/telemetry/median.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define SECONDS_PER_SIZE 0.1
#define FEWEST_CALLS 3
#define MOST_CALLS 200
#define MOST_WARMUPS 20

/* A program has just written what it sends, so the input is in this core's cache and no other's. */
static ct_status time_call(const struct workload *load, double *seconds)
{
    workload_fill_input(load);
    ct_status status = ct_barrier(load->group, NULL);
    int64_t start = clock_now();
    if (status == CT_OK)
        status = workload_run(load);
    *seconds = (double)(clock_now() - start) / SECOND;
    return status;
}

/* Checks the last of the calls, if `wrong` is given. Each time becomes its slowest rank's. */
static ct_status time_calls(const struct workload *load, size_t calls, double *seconds,
                            uint64_t *wrong)
{
    for (size_t i = 0; i < calls; i++) {
        if (wrong && i == calls - 1)
            workload_spoil_output(load);
        ct_status status = time_call(load, &seconds[i]);
        if (status != CT_OK)
            return status;
    }
    /* Checking would take the core from a rank that shares it and is still being timed. */
    ct_status status = ct_allreduce(load->group, seconds, seconds, calls, CT_FLOAT64, CT_MAX, NULL);
    if (wrong)
        *wrong += workload_count_wrong(load);
    return status;
}

/* Unless the user chose, goes on while calls are quick. `*seconds` becomes the last one's time. */
static ct_status warm_up(const struct workload *load, int64_t calls, double *seconds,
                         uint64_t *wrong)
{
    ct_status status = CT_OK;
    double spent = 0;
    for (int64_t i = 0; status == CT_OK && i < (calls < 0 ? MOST_WARMUPS : calls); i++) {
        status = time_calls(load, 1, seconds, i == 0 ? wrong : NULL);
        spent += *seconds;
        if (calls < 0 && spent > SECONDS_PER_SIZE / 4)
            break;
    }
    return status;
}

int workload_measure(const struct workload *load, const struct bench_options *options,
                     struct measurement *result, struct error *error)
{
    *result = (struct measurement){0};
    double estimate = SECONDS_PER_SIZE;
    if (bench_check(warm_up(load, options->warmups, &estimate, &result->wrong), error) < 0)
        return -1;
    size_t calls = (size_t)MAX(FEWEST_CALLS, MIN(MOST_CALLS, SECONDS_PER_SIZE / estimate));
    if (options->iterations)
        calls = options->iterations;
    double *seconds = calloc(calls, sizeof *seconds);
    if (!seconds) {
        ct_group_abort(load->group, "out of memory");
        return error_no_memory(error);
    }
    ct_status status = time_calls(load, calls, seconds, &result->wrong);
    if (status == CT_OK)
        status =
            ct_allreduce(load->group, &result->wrong, &result->wrong, 1, CT_UINT64, CT_SUM, NULL);
    result->seconds = sort_for_median(seconds, calls);
    free(seconds);
    return bench_check(status, error);
}
