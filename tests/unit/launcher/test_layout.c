#include <stdio.h>
#include <stdlib.h>

#include "spank/layout.h"
#include "tests/unit/unit.h"

#define HOSTS 16384

/* Moves runs of `run` hosts apart. Returns the rank of the first host of the second run, or -1. */
static int reorder(int run, bool for_pmix)
{
    static uint16_t tasks[HOSTS];
    static uint32_t ranks[HOSTS], *tids[HOSTS];
    static char order[HOSTS * 6];
    char *end = order, *mapping = NULL;
    for (int i = 0; i < HOSTS; i++) {
        tasks[i] = 1;
        ranks[i] = i;
        tids[i] = &ranks[i];
        end += sprintf(end, "%d ", (i / run * 3 * run + i % run) % HOSTS);
    }
    slurm_step_layout_t layout = {.node_cnt = HOSTS, .tasks = tasks, .tids = tids};
    struct error error;
    int result = layout_reorder(&layout, order, for_pmix, &mapping, &error);
    free(mapping);
    if (result == 0)
        return (int)ranks[3 * run];
    ck_assert_contains(error.text, "--mpi=none");
    ck_assert_int_eq(ranks[3 * run], 3 * run);
    return -1;
}

START_TEST(an_order_that_pmix_cannot_carry_is_not_applied)
{
    ck_assert_int_eq(reorder(1, true), -1);
    ck_assert_int_eq(reorder(1, false), 1);
    ck_assert_int_eq(reorder(2, true), 2);
}
END_TEST

UNIT_SUITE("layout", an_order_that_pmix_cannot_carry_is_not_applied)
