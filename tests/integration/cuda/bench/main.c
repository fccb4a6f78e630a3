#include <stdlib.h>

#include "tests/integration/cuda/bench/bench.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define ROUNDS 7
#define MAX_CONTESTANTS 2
#define TIME_LIMIT 600

size_t largest_bytes(void)
{
    return standin_function("standin_fail") ? 4 << 10 : 256 << 20;
}

static double time_calls(struct rank *rank, const struct contestant *contestant, int calls)
{
    double all[MAX_RANKS], slowest = 0;
    ranks_meet();
    int64_t start = clock_now();
    for (int call = 0; call < calls; call++)
        contestant->queue(contestant->context);
    CU(cuStreamSynchronize(rank->stream));
    double seconds = (double)(clock_now() - start) / SECOND / calls;
    ranks_allgather(rank, &seconds, all, sizeof seconds);
    for (int i = 0; i < rank->size; i++)
        slowest = MAX(slowest, all[i]);
    return slowest;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void race(struct rank *rank, struct contestant *contestants, int count, int calls)
{
    double times[MAX_CONTESTANTS][ROUNDS];
    if (standin_function("standin_fail"))
        calls = 1;
    for (int i = 0; i < count; i++)
        time_calls(rank, &contestants[i], calls);
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < count; i++)
            times[i][round] = time_calls(rank, &contestants[i], calls);
    for (int i = 0; i < count; i++) {
        qsort(times[i], ROUNDS, sizeof(double), compare_times);
        contestants[i].seconds = times[i][ROUNDS / 2];
    }
}

int main(void)
{
    static const char *const settings[] = {"COLL_TOPO_VERBOSE=1"};
    int gpus = MIN(gpu_count(), standin_function("standin_fail") ? 2 : MAX_RANKS);
    struct cluster cluster = {.ranks = 1, .seconds = TIME_LIMIT};
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (ranks_run(&cluster, bench_kernels, 0, NULL, 0, stderr))
        return 1;
    cluster.ranks = gpus;
    if (ranks_run(&cluster, bench_enqueue, 0, NULL, 0, stderr))
        return 1;
    if (gpus < 2) {
        puts("\nThe allreduce benchmark needs several GPUs.");
        return 0;
    }
    return ranks_run(&cluster, bench_allreduce, 0, settings, 1, stderr) != 0;
}
