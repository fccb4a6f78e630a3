/* Prints the median seconds to make a team of connected ranks and use it once, with 10,000 alive.
 */
#define NATIVE 1
#include "runtime/telemetry/median.h"
#include "tests/perf/peers/library.h"
#include "topo/base/clock.h"

#define TEAMS 10000

int main(void)
{
    static ct_group *teams[TEAMS];
    static double times[TEAMS];
    float value = 0;
    int rank, ranks;
    library_open(&rank, &ranks);
    library_run(ALLREDUCE, &value, &value, 1, 1);
    for (int i = 0; i < TEAMS; i++) {
        int64_t start = clock_now();
        must(ct_group_split(group, 0, rank, &teams[i]));
        must(ct_barrier(teams[i], NULL));
        times[i] = (double)library_max(clock_now() - start);
    }
    if (rank == 0)
        printf("%.9f\n", sort_for_median(times, TEAMS) / SECOND);
    for (int i = 0; i < TEAMS; i++)
        ct_group_destroy(teams[i]);
    library_close();
    return 0;
}
