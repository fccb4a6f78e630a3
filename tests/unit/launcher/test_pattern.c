#include "launcher/cli/bench/pattern.h"
#include "runtime/reduce/reduce.h"
#include "tests/unit/unit.h"

#define COUNT 5000

static uint64_t sum[COUNT], input[COUNT];

static void reduce_inputs(const struct pattern *pattern, int left_out)
{
    bool is_first = true;
    for (int rank = pattern->ranks - 1; rank >= 0; rank--) {
        if (rank == left_out)
            continue;
        pattern_write(pattern, is_first ? sum : input, rank, 7, COUNT);
        if (!is_first)
            reduce_kernel(pattern->type, pattern->op)(sum, sum, input, COUNT, NULL);
        is_first = false;
    }
    if (pattern->op == CT_SCALED_SUM)
        reduce_scale(sum, sum, COUNT, pattern->type, PATTERN_SCALE);
    if (pattern->op == CT_AVERAGE)
        reduce_divide(sum, COUNT, pattern->type, pattern->ranks);
}

START_TEST(reductions_are_exact_and_need_every_rank)
{
    for (ct_type type = 0; type < TYPE_COUNT; type++) {
        for (ct_op op = 0; op < OP_COUNT; op++) {
            for (int ranks = 2; ranks < 40 && reduce_kernel(type, op); ranks = 3 * ranks + 1) {
                struct pattern pattern;
                pattern_init(&pattern, type, op, true, ranks);
                reduce_inputs(&pattern, -1);
                ck_assert_uint_eq(pattern_count_wrong(&pattern, sum, ALL_REDUCED, 7, COUNT), 0);
                reduce_inputs(&pattern, ranks / 2);
                ck_assert_msg(pattern_count_wrong(&pattern, sum, ALL_REDUCED, 7, COUNT) > 0,
                              "%s %s of %d", type_name(type), op_name(op), ranks);
            }
        }
    }
}
END_TEST

START_TEST(wrong_and_misplaced_elements_are_counted)
{
    struct pattern pattern;
    pattern_init(&pattern, CT_FLOAT64, CT_SUM, false, 4);
    pattern_write(&pattern, input, 2, 0, COUNT);
    ck_assert_uint_gt(pattern_count_wrong(&pattern, input, 3, 0, COUNT), COUNT * 9 / 10);
    ck_assert_uint_gt(pattern_count_wrong(&pattern, input, 2, 2048, COUNT), COUNT * 9 / 10);
    input[0] ^= 1;
    input[COUNT - 1] ^= 1;
    ck_assert_uint_eq(pattern_count_wrong(&pattern, input, 2, 0, COUNT), 2);
}
END_TEST

UNIT_SUITE("bench patterns", reductions_are_exact_and_need_every_rank,
           wrong_and_misplaced_elements_are_counted)
