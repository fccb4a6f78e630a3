/* The checker must catch each kind of fault that it claims to. */
#include "tests/unit/runtime/coll/checker.h"
#include "tests/unit/runtime/coll/layouts.h"
#include "tests/unit/unit.h"

static void expect_fault_on(struct hierarchy *hierarchy, const char *algorithm,
                            enum collective collective, void (*tamper)(struct schedule *, int),
                            const char *fault)
{
    struct trial trial = {
        algorithm_find(algorithm, collective), collective, hierarchy, 0, NULL, false};
    struct error error;
    ck_assert_int_eq(checker_run(&trial, &error), 0);
    trial.tamper = tamper;
    ck_assert_int_eq(checker_run(&trial, &error), -1);
    ck_assert_contains(error.text, fault);
    hierarchy_destroy(hierarchy);
}

static void expect_fault(const char *algorithm, enum collective collective, int size,
                         void (*tamper)(struct schedule *, int), const char *fault)
{
    expect_fault_on(layout_regular(size, 1, size, 1), algorithm, collective, tamper, fault);
}

static struct step *first_step(struct schedule *schedule, enum step_kind kind)
{
    for (size_t i = 0; i < schedule->step_count; i++)
        if (schedule->steps[i].kind == kind)
            return &schedule->steps[i];
    abort();
}

static void overwrite_instead_of_adding(struct schedule *schedule, int rank)
{
    if (rank == 1)
        first_step(schedule, STEP_RECV_REDUCE)->kind = STEP_RECV;
}

START_TEST(a_lost_contribution_is_found)
{
    expect_fault("ring", ALLREDUCE, 4, overwrite_instead_of_adding, "lacks or repeats");
}
END_TEST

static void add_own_part_again(struct schedule *schedule, int rank)
{
    (void)rank;
    struct step *receive = first_step(schedule, STEP_RECV);
    receive->kind = STEP_RECV_REDUCE;
    receive->from = (struct place){INPUT, receive->block};
}

START_TEST(a_repeated_contribution_is_found)
{
    expect_fault("ring", ALLREDUCE, 2, add_own_part_again, "lacks or repeats");
}
END_TEST

static void put_own_value_first(struct schedule *schedule, int rank)
{
    (void)rank;
    first_step(schedule, STEP_RECV_REDUCE)->swapped = false;
}

START_TEST(operand_order_matters)
{
    expect_fault("doubling", ALLREDUCE, 2, put_own_value_first, "differs from rank 0");
    expect_fault("pairwise", REDUCE_SCATTER, 4, put_own_value_first, "not the pairwise tree");
}
END_TEST

/* Buffers would hide this one: every send still has its receive. */
static void send_in_reverse(struct schedule *schedule, int rank)
{
    (void)rank;
    struct step first = schedule->steps[0];
    schedule->steps[0] = schedule->steps[1];
    schedule->steps[1] = first;
}

START_TEST(a_schedule_that_needs_buffering_deadlocks)
{
    expect_fault("direct", ALLTOALL, 3, send_in_reverse, "deadlock");
}
END_TEST

static void receive_into_output(struct schedule *schedule, int rank)
{
    (void)rank;
    first_step(schedule, STEP_RECV_REDUCE)->to = (struct place){OUTPUT, 0};
    schedule->step_count--;
}

START_TEST(a_receive_over_input_that_is_being_sent_is_found)
{
    expect_fault("doubling", ALLREDUCE, 2, receive_into_output, "writes what its stage sends");
}
END_TEST

static void reread_input(struct schedule *schedule, int rank)
{
    if (rank == 0)
        schedule->steps[1].from.buffer = INPUT;
}

START_TEST(input_is_gone_once_output_is_written)
{
    expect_fault("binomial", REDUCE, 4, reread_input, "undefined");
}
END_TEST

static void misplace_part(struct schedule *schedule, int rank)
{
    if (rank == 0)
        first_step(schedule, STEP_SEND)->from.block = 2;
}

static void misaddress_part(struct schedule *schedule, int rank)
{
    if (rank == 0)
        first_step(schedule, STEP_RECV)->addressee = 1;
}

START_TEST(a_misplaced_part_is_found)
{
    expect_fault("direct", ALLTOALL, 3, misplace_part, "is wrong");
    expect_fault_on(layout_regular(4, 2, 2, 1), "rail-direct", ALLTOALL, misaddress_part,
                    "length of another block");
}
END_TEST

static void claim_more_scratch(struct schedule *schedule, int rank)
{
    schedule->scratch_blocks += rank;
}

START_TEST(scratch_beyond_the_profile_is_found)
{
    expect_fault("ring", ALLGATHER, 3, claim_more_scratch, "the profile says");
}
END_TEST

static void claim_the_same_for_all(struct schedule *schedule, int rank)
{
    (void)rank;
    first_step(schedule, STEP_NODE)->same_to_all = true;
}

static void claim_it_alone(struct schedule *schedule, int rank)
{
    if (rank == 1)
        claim_the_same_for_all(schedule, rank);
}

START_TEST(a_wrong_node_stage_is_found)
{
    expect_fault_on(layout_regular(6, 3, 2, 1), "rail-ring", ALLREDUCE, claim_the_same_for_all,
                    "the same to all");
    expect_fault_on(layout_regular(4, 2, 2, 1), "rail-ring", ALLREDUCE, claim_it_alone,
                    "disagree on the node stages");
}
END_TEST

UNIT_SUITE("checker", a_lost_contribution_is_found, a_repeated_contribution_is_found,
           operand_order_matters, a_schedule_that_needs_buffering_deadlocks,
           a_receive_over_input_that_is_being_sent_is_found, input_is_gone_once_output_is_written,
           a_misplaced_part_is_found, scratch_beyond_the_profile_is_found,
           a_wrong_node_stage_is_found)
