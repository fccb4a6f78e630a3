/* Four ranks in two groups, all quiet for 10 s after five collectives in each. */
#include "runtime/telemetry/diagnosis/stall.h"
#include "tests/unit/unit.h"

#define RANKS 4
#define GROUPS 2

static struct membership memberships[RANKS][GROUPS];
static struct record records[RANKS];
static const struct report report = {.written_ms = 100000, .count = RANKS, .records = records};

static void make_job(void)
{
    for (int rank = 0; rank < RANKS; rank++) {
        records[rank] = (struct record){rank,
                                        .quiet = 10,
                                        .period = 2,
                                        .taken_ms = report.written_ms,
                                        .membership_count = GROUPS,
                                        .memberships = memberships[rank]};
        snprintf(records[rank].host, sizeof records[rank].host, "h%d", rank);
        for (int group = 0; group < GROUPS; group++)
            memberships[rank][group] = (struct membership){1 + group, RANKS, rank, .entered = 5,
                                                           .position = {.peer = -1, .number = 5}};
    }
}

static void enter(int rank, int group)
{
    memberships[rank][group].position.inside = true;
    memberships[rank][group].position.number = ++memberships[rank][group].entered;
}

static void enter_all_but(int absent, int group)
{
    make_job();
    for (int rank = 0; rank < RANKS; rank++)
        if (rank != absent)
            enter(rank, group);
}

/* `culprit` is -1 for none. */
static void check_stall(enum stall_kind kind, int culprit)
{
    struct stall stall;
    ck_assert_int_eq(stall_find(&stall, &report), 0);
    ck_assert_str_eq(stall_kind_name(stall.kind), stall_kind_name(kind));
    ck_assert_uint_eq(stall.culprit_count, culprit >= 0);
    ck_assert_int_eq(stall.culprit_count ? stall.culprits[0]->rank : -1, culprit);
}

START_TEST(a_job_that_only_computes_has_no_stall)
{
    make_job();
    check_stall(STALL_NONE, -1);
}
END_TEST

START_TEST(a_rank_that_ended_early_never_arrived)
{
    enter_all_but(1, 0);
    records[1].activity = ACTIVITY_ENDED;
    check_stall(STALL_ABSENT, 1);
}
END_TEST

START_TEST(a_rank_that_still_works_is_not_blamed)
{
    enter_all_but(1, 0);
    records[1].quiet = 0;
    check_stall(STALL_NONE, -1);
}
END_TEST

START_TEST(a_silent_rank_is_named_even_if_it_never_told_of_the_group)
{
    for (size_t known = 1; known <= GROUPS; known++) {
        enter_all_but(2, 1);
        records[2].membership_count = known;
        records[2].quiet = 0;
        records[2].taken_ms -= 10000;
        check_stall(STALL_SILENT, 2);
    }
}
END_TEST

START_TEST(a_rank_that_gave_up_waiting_is_not_blamed)
{
    enter_all_but(2, 0);
    enter(2, 1);
    check_stall(STALL_MISMATCH, 2);
    records[0].activity = ACTIVITY_ENDED;
    check_stall(STALL_MISMATCH, 2);
}
END_TEST

START_TEST(without_a_sign_nobody_is_stuck)
{
    enter_all_but(-1, 0);
    check_stall(STALL_UNKNOWN, -1);
    memberships[3][0].position.unread = true;
    check_stall(STALL_STUCK, 3);
    records[1].membership_count = 0;
    check_stall(STALL_UNKNOWN, -1);
}
END_TEST

UNIT_SUITE("stall", a_job_that_only_computes_has_no_stall, a_rank_that_ended_early_never_arrived,
           a_rank_that_still_works_is_not_blamed,
           a_silent_rank_is_named_even_if_it_never_told_of_the_group,
           a_rank_that_gave_up_waiting_is_not_blamed, without_a_sign_nobody_is_stuck)
