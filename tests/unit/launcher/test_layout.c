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
    static char order[HOSTS * 8];
    char *end = order, *mapping = NULL;
    for (int i = 0; i < HOSTS; i++) {
        tasks[i] = 1;
        ranks[i] = i;
        tids[i] = &ranks[i];
        end += sprintf(end, "%d 1 ", (i / run * 3 * run + i % run) % HOSTS);
    }
    slurm_step_layout_t layout = {
        .node_cnt = HOSTS, .task_cnt = HOSTS, .tasks = tasks, .tids = tids};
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

START_TEST(a_hosts_ranks_need_not_be_consecutive)
{
    uint16_t tasks[] = {2, 3, 1};
    uint32_t ranks[6] = {0}, *tids[] = {ranks, ranks + 2, ranks + 5};
    slurm_step_layout_t layout = {.node_cnt = 3, .task_cnt = 6, .tasks = tasks, .tids = tids};
    char *mapping = NULL;
    ck_assert_int_eq(layout_reorder(&layout, "0 1 2 1 1 2 0 2", true, &mapping, NULL), -1);
    ck_assert_int_eq(layout_reorder(&layout, "0 1 2 1 1 2 0 1", true, &mapping, NULL), -1);
    ck_assert_int_eq(layout_reorder(&layout, "0 1 2 1 1 2 0 1 1 1", true, &mapping, NULL), 0);
    ck_assert_mem_eq(ranks, ((uint32_t[]){0, 4, 2, 3, 5, 1}), sizeof ranks);
    ck_assert_str_eq(mapping, "(vector,(0,2,1),(2,1,2),(0,1,1),(2,1,1))");
    free(mapping);
}
END_TEST

UNIT_SUITE("layout", a_hosts_ranks_need_not_be_consecutive,
           an_order_that_pmix_cannot_carry_is_not_applied)
