/* Seeded random collectives of every kind, type and size, each checked.
 *
 * Usage: matrix [-n ROUNDS] [-b MAX_BYTES] [-s SEED] [-r] [-g] [-k]
 *   -r registers the buffers, -g also runs on sub-groups, and -k shrinks after a failure.
 * It prints "ready" after the first round, "failed TIME RANK TEXT" for an error, and at the end
 * "done RANKS FIRST_KIB LAST_KIB" with its private memory after a fifth of the rounds and after
 * all. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "tests/integration/runtime/trial.h"

#define IN_FLIGHT 3

struct plan {
    long rounds, seed;
    size_t max_bytes;
    bool registered, splits, shrinks;
    long early_kib;
};

/* Shared memory is left out: its size is fixed, but its pages count only as they are first used. */
static long private_kib(void)
{
    char line[128] = "", *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file))
        abort();
    fclose(file);
    strtol(line, &rest, 10);
    long resident = strtol(rest, &rest, 10), shared = strtol(rest, NULL, 10);
    return (resident - shared) * sysconf(_SC_PAGESIZE) / 1024;
}

static void report_failure(const ct_group *group)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("failed %.3f %d %s\n", (double)now.tv_sec + (double)now.tv_nsec / 1e9,
           ct_group_failed_rank(group), ct_last_error());
}

static bool run_rounds(ct_group *group, struct plan *plan, long rounds, bool outermost)
{
    for (long round = 0; round < rounds; round += IN_FLIGHT) {
        struct trial trials[IN_FLIGHT];
        bool failed = false;
        for (int i = 0; i < IN_FLIGHT; i++) {
            trials[i] = trial_draw(group, plan->seed * 1000003 + round + i, plan->max_bytes);
            trials[i].registered = plan->registered;
            trial_start(&trials[i]);
        }
        for (int i = 0; i < IN_FLIGHT; i++)
            failed |= trial_finish(&trials[i]) != CT_OK;
        if (failed) {
            report_failure(group);
            return false;
        }
        if (round == 0 && outermost)
            puts("ready");
        if (round <= rounds / 5 && outermost)
            plan->early_kib = private_kib();
    }
    return true;
}

/* Odd and even ranks, in reverse order, and without rank 2. */
static bool run_in_halves(ct_group *group, struct plan *plan)
{
    int rank = ct_group_rank(group), later = 0;
    for (int other = rank + 2; other < ct_group_size(group); other += 2)
        later += other != 2;
    ct_group *half;
    if (ct_group_split(group, rank == 2 ? -1 : rank % 2, -rank, &half) != CT_OK) {
        report_failure(group);
        return false;
    }
    if (ct_group_rank(half) != (rank == 2 ? -1 : later))
        abort();
    bool passed = !half || run_rounds(half, plan, plan->rounds / 3 + 1, false);
    ct_group_destroy(half);
    return passed;
}

static bool run(ct_group **group, struct plan *plan)
{
    while (!run_rounds(*group, plan, plan->rounds, true)) {
        ct_group *smaller;
        if (!plan->shrinks)
            return false;
        if (ct_group_shrink(*group, &smaller) != CT_OK) {
            printf("excluded %s\n", ct_last_error());
            return false;
        }
        ct_group_destroy(*group);
        *group = smaller;
        plan->rounds = 60;
    }
    return !plan->splits || run_in_halves(*group, plan);
}

int main(int argc, char **argv)
{
    struct plan plan = {.rounds = 300, .max_bytes = 1 << 20};
    for (int option; (option = getopt(argc, argv, "n:b:s:rgk")) != -1;) {
        long number = optarg ? strtol(optarg, NULL, 10) : 0;
        plan.rounds = option == 'n' ? number : plan.rounds;
        plan.max_bytes = option == 'b' ? (size_t)number : plan.max_bytes;
        plan.seed = option == 's' ? number : plan.seed;
        plan.registered |= option == 'r';
        plan.splits |= option == 'g';
        plan.shrinks |= option == 'k';
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    ct_group *group;
    if (ct_group_join(&group) != CT_OK) {
        report_failure(NULL);
        return 1;
    }
    bool passed = run(&group, &plan);
    if (passed)
        printf("done %d %ld %ld\n", ct_group_size(group), plan.early_kib, private_kib());
    ct_group_destroy(group);
    return !passed;
}
