/* Usage: simulate FIRST_SEED COUNT [RANKS]
 * Teams have up to RANKS ranks, 64 by default; beyond 64, exactly so many. One seed alone is
 * traced. It prints the first seed that breaks a property, or else the totals. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/integration/agreement/simulation.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    uint64_t faults = 0, events = 0;
    for (uint64_t seed = first; seed < first + count; seed++) {
        struct run run = {.seed = seed, .verbose = count == 1};
        schedule_draw(&run, argc > 3 ? (int)strtol(argv[3], NULL, 10) : 64);
        simulate(&run);
        check_outcome(&run);
        for (int i = 0; i < run.fault_count; i++)
            faults += run.faults[i].began != 0;
        events += run.events_made;
        run_release(&run);
    }
    printf("%" PRIu64 " schedules, %" PRIu64 " faults, %" PRIu64 " events\n", count, faults,
           events);
    return 0;
}
