#include "runtime/coll/algorithms/algorithm.h"
#include "runtime/coll/executor/program.h"
#include "tests/unit/runtime/coll/layouts.h"
#include "tests/unit/unit.h"

static void expect_board_inside_hosts(const struct algorithm *algorithm, enum collective collective,
                                      const struct hierarchy *hierarchy, int rank)
{
    struct schedule schedule = {0};
    struct program program = {0};
    struct program_options options = {collective, false, hierarchy, rank};
    ck_assert_int_eq(schedule_build(&schedule, algorithm, collective, hierarchy, rank, 0), 0);
    ck_assert_int_eq(program_compile(&program, &schedule, &options), 0);
    for (const struct queue *queue = program.queues; queue < program.queues + QUEUE_COUNT; queue++)
        for (size_t i = 0; i < queue->count; i++) {
            const struct step *step = &queue->items[i].step;
            if (step->kind < STEP_COPY &&
                hierarchy->host_of[step->peer] == hierarchy->host_of[rank])
                ck_abort_msg("%s %s bypasses the board", algorithm->name,
                             collective_name(collective));
        }
    program_release(&program);
    schedule_release(&schedule);
}

START_TEST(the_node_level_of_hierarchical_algorithms_is_the_board)
{
    struct hierarchy *hierarchy = layout_regular(16, 4, 2, 2);
    int checked = 0;
    for (const struct algorithm *algorithm = algorithms; algorithm < algorithms + algorithm_count;
         algorithm++) {
        if (strncmp(algorithm->name, "rail-", 5) != 0 &&
            strncmp(algorithm->name, "leader-", 7) != 0)
            continue;
        for (enum collective collective = 0; collective < SEND_RECV; collective++)
            for (int rank = 0; rank < hierarchy->size && algorithm_serves(algorithm, collective);
                 rank++, checked++)
                expect_board_inside_hosts(algorithm, collective, hierarchy, rank);
    }
    ck_assert_int_gt(checked, 100);
    hierarchy_destroy(hierarchy);
}
END_TEST

UNIT_SUITE("program", the_node_level_of_hierarchical_algorithms_is_the_board)
