/* Usage: timing OPERATION,... BYTES,... FEWEST_CALLS
 *
 * The one timing loop for every contestant: built against MPI, or with -DNATIVE against
 * libcolltopo. Prints "time OPERATION BYTES SECONDS" with the median call, and fails on a wrong
 * result.
 *
 * All ranks share this machine's clock, even on the test fabric. So they start each call at an
 * agreed instant, and it lasts until the last one is done: no library's barrier colours the time.
 */
#include <sched.h>
#include <stdio.h>

#include "runtime/telemetry/median.h"
#include "tests/perf/peers/library.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define TIME_PER_SIZE (20 * MILLISECOND)
#define MOST_CALLS 500
#define PERIOD 1021

static const char *const operation_names[] = {"allreduce", "allgather", "reduce_scatter",
                                              "broadcast", "alltoall"};
static int rank, ranks;
static bool shares_cores;
static int64_t head_start; /* how long the ranks need to agree on an instant */
static float *input, *output;

static void pin_if_cores_suffice(void)
{
    cpu_set_t allowed, own;
    shares_cores = ranks > sysconf(_SC_NPROCESSORS_ONLN);
    if (shares_cores || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    CPU_ZERO(&own);
    for (int cpu = 0, before = rank % CPU_COUNT(&allowed); !CPU_COUNT(&own); cpu++)
        if (CPU_ISSET(cpu, &allowed) && before-- == 0)
            CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
}

static void measure_head_start(void)
{
    double delays[9];
    for (size_t i = 0; i < ARRAY_LENGTH(delays); i++) {
        int64_t last_in = library_max(clock_now());
        delays[i] = (double)(library_max(clock_now()) - last_in);
    }
    double usual = sort_for_median(delays, ARRAY_LENGTH(delays));
    head_start = 3 * (int64_t)(shares_cores ? usual : delays[0]) + 10 * MICROSECOND;
}

static int64_t start_together(void)
{
    int64_t start = library_max(clock_now()) + head_start;
    if (shares_cores)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){start / SECOND, start % SECOND}, NULL);
    while (clock_now() < start)
        continue;
    return start;
}

static float value_of(int source, size_t index, int call)
{
    return (float)(index % PERIOD + source + call);
}

static void fill(float *data, size_t count, int call)
{
    for (size_t i = 0; i < MIN(count, PERIOD); i++)
        data[i] = value_of(rank, i, call);
    for (size_t at = PERIOD; at < count; at += PERIOD)
        memcpy(data + at, data, MIN(PERIOD, count - at) * sizeof *data);
}

static float expected_at(enum operation operation, size_t i, size_t part, int call)
{
    int rank_sum = ranks * (ranks - 1) / 2;
    switch (operation) {
    case ALLREDUCE:
        return value_of(0, i, call) * (float)ranks + (float)rank_sum;
    case ALLGATHER:
        return value_of((int)(i / part), i % part, call);
    case REDUCE_SCATTER:
        return value_of(0, rank * part + i, call) * (float)ranks + (float)rank_sum;
    case BROADCAST:
        return value_of(0, i, call);
    default:
        return value_of((int)(i / part), rank * part + i % part, call);
    }
}

static void check_samples(enum operation operation, size_t count, size_t part, int call)
{
    size_t length = operation == REDUCE_SCATTER ? part : count;
    const float *result = operation == BROADCAST ? input : output;
    for (size_t back = 0; back < length; back += 1 + length / 10007) {
        size_t i = length - 1 - back;
        if (result[i] == expected_at(operation, i, part, call))
            continue;
        fprintf(stderr, "%s of %zu: rank %d has a wrong element %zu\n", operation_names[operation],
                count, rank, i);
        exit(1);
    }
}

static void time_size(enum operation operation, size_t bytes, int fewest_calls)
{
    size_t count = bytes / sizeof(float), part = count / ranks;
    if (operation != ALLREDUCE && operation != BROADCAST)
        count = part * ranks;
    double times[MOST_CALLS + 1], quickest = 1e18;
    int call = 0; /* the first one is a warm-up */
    for (double spent = 0; call <= MOST_CALLS && (call <= fewest_calls || spent < TIME_PER_SIZE);
         call++) {
        fill(input, operation == ALLGATHER ? part : count, call);
        int64_t start = start_together();
        library_run(operation, input, output, count, part);
        times[call] = (double)(library_max(clock_now()) - start);
        /* Counted at the quickest pace, so that a few disturbed calls cannot use up the time. */
        quickest = MIN(quickest, times[call]);
        spent = call * (quickest + (double)head_start);
    }
    check_samples(operation, count, part, call - 1);
    if (rank == 0)
        printf("time %s %zu %.9f\n", operation_names[operation], bytes,
               sort_for_median(times + 1, call - 1) / SECOND);
}

static size_t parse_sizes(char *list, size_t *sizes, size_t room)
{
    size_t count = 0;
    while (list && count < room)
        sizes[count++] = strtoull(strsep(&list, ","), NULL, 10);
    return count;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return fputs("Usage: timing OPERATION,... BYTES,... FEWEST_CALLS\n", stderr), 2;
    size_t sizes[64], size_count = parse_sizes(argv[2], sizes, ARRAY_LENGTH(sizes)), most = 4096;
    for (size_t i = 0; i < size_count; i++)
        most = MAX(most, sizes[i]);
    setlinebuf(stdout);
    library_open(&rank, &ranks);
    pin_if_cores_suffice();
    input = aligned_alloc(4096, roundup(most, 4096));
    output = aligned_alloc(4096, roundup(most, 4096));
    if (!input || !output)
        return fputs("out of memory\n", stderr), 1;
    measure_head_start();
    for (char *name; (name = strsep(&argv[1], ","));)
        for (enum operation operation = 0; operation < ARRAY_LENGTH(operation_names); operation++)
            for (size_t i = 0; i < size_count && !strcmp(name, operation_names[operation]); i++)
                time_size(operation, sizes[i], (int)strtol(argv[3], NULL, 10));
    library_close();
    return 0;
}
