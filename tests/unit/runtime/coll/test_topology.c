/* How hierarchies are ordered, and where schedules put their traffic. */
#include "runtime/coll/algorithms/compose/compose.h"
#include "tests/unit/runtime/coll/layouts.h"
#include "tests/unit/unit.h"

#define MOST_RAILS 16

static void expect_order(const struct labels *locations, int size, const int *ranks, int leaves)
{
    struct hierarchy *hierarchy = hierarchy_create(locations, NULL, size, 0);
    for (int i = 0; i < size; i++)
        ck_assert_int_eq(hierarchy->ranks[i], ranks[i]);
    ck_assert_int_eq(hierarchy->leaf_count, leaves);
    ck_assert_int_eq(hierarchy->rail_count, 1);
    hierarchy_destroy(hierarchy);
}

START_TEST(hosts_are_grouped_by_pod_then_leaf)
{
    const struct labels locations[] = {{9, 7, 1, -1, 0, 0}, {8, 5, 0, -1, 0, 0},
                                       {7, 6, 1, -1, 0, 0}, {6, 7, 1, -1, 0, 0},
                                       {9, 7, 1, -1, 0, 0}, {5, 5, 0, -1, 0, 0}};
    expect_order(locations, 6, (const int[]){0, 4, 3, 2, 1, 5}, 3);
}
END_TEST

START_TEST(hosts_of_a_torus_follow_their_positions_from_rank_0)
{
    const struct labels locations[] = {{0, -1, -1, 0, 0, 2},
                                       {1, -1, -1, 0, 0, 0},
                                       {2, -1, -1, 0, 0, 5},
                                       {3, -1, -1, 0, 0, 1},
                                       {4, -1, -1, 0, 0, 3}};
    expect_order(locations, 5, (const int[]){0, 4, 2, 1, 3}, 1);
}
END_TEST

START_TEST(blocks_may_be_larger_or_smaller_than_leaves)
{
    const struct labels larger[] = {
        {0, 0, -1, 0, 0, 0}, {1, 1, -1, 1, 0, 0}, {2, 2, -1, 0, 0, 0}, {3, 3, -1, 1, 0, 0}};
    const struct labels smaller[] = {{0, 0, -1, 0, 0, 0},
                                     {1, 1, -1, 1, 0, 0},
                                     {2, 0, -1, 2, 0, 0},
                                     {3, 1, -1, 3, 0, 0},
                                     {4, 0, -1, 0, 0, 0}};
    expect_order(larger, 4, (const int[]){0, 2, 1, 3}, 4);
    expect_order(smaller, 5, (const int[]){0, 4, 2, 1, 3}, 2);
}
END_TEST

START_TEST(channels_load_all_rails_alike)
{
    for (int rails = 1; rails <= MOST_RAILS; rails++)
        for (int channels = 1; channels <= 40; channels++) {
            double loads[MOST_RAILS] = {0};
            for (int channel = 0; channel < channels; channel++) {
                rail_mask mask = rails_of_channel(channel, channels, rails);
                ck_assert(channels % rails != 0 || mask == 1U << channel % rails);
                for (int rail = 0; rail < rails; rail++)
                    loads[rail] += (double)(mask >> rail & 1) / __builtin_popcount(mask);
            }
            for (int rail = 0; rail < rails; rail++)
                ck_assert_double_eq_tol(loads[rail], (double)channels / rails, 1e-9);
        }
}
END_TEST

/* What all ranks together send between hosts, in units of the larger buffer. */
struct crossings {
    double hosts, leaves;
    int messages;
    bool off_rail;
};

static struct crossings count_crossings(const char *name, enum collective collective,
                                        const struct hierarchy *hierarchy)
{
    struct crossings sum = {0};
    struct schedule schedule = {0};
    for (int rank = 0; rank < hierarchy->size; rank++) {
        ck_assert_int_eq(schedule_build(&schedule, algorithm_find(name, collective), collective,
                                        hierarchy, rank, 0),
                         0);
        for (size_t i = 0; i < schedule.step_count; i++) {
            const struct step *step = &schedule.steps[i];
            int from = hierarchy->host_of[rank], to = hierarchy->host_of[step->peer];
            if (step->kind != STEP_SEND || from == to)
                continue;
            double share = (double)step->count / schedule.blocks;
            sum.hosts += share;
            sum.leaves += hierarchy->hosts[from].leaf != hierarchy->hosts[to].leaf ? share : 0;
            sum.messages += i == 0 || step[-1].kind != STEP_SEND || step[-1].peer != step->peer;
            sum.off_rail |= hierarchy->local_of[rank] != hierarchy->local_of[step->peer] ||
                            step->rails != 1U << hierarchy->local_of[rank];
        }
    }
    schedule_release(&schedule);
    return sum;
}

START_TEST(bandwidth_algorithms_send_the_least_and_keep_to_their_rails)
{
    static const struct {
        const char *name;
        double leaves;
    } cases[] = {{"rail-ring", 3.5}, {"rail-halving", 2}, {"leaf-ring", 2}, {"leaf-halving", 2}};
    struct hierarchy *hierarchy = layout_regular(32, 4, 4, 4);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct crossings sum = count_crossings(cases[i].name, ALLREDUCE, hierarchy);
        ck_assert_double_eq_tol(sum.hosts, 2 * 7, 1e-9);
        ck_assert_double_eq_tol(sum.leaves, cases[i].leaves, 1e-9);
        ck_assert(!sum.off_rail);
    }
    hierarchy_destroy(hierarchy);
}
END_TEST

START_TEST(reproducible_mode_stays_hierarchical)
{
    struct hierarchy *hierarchy = layout_regular(32, 4, 4, 4);
    struct crossings sum = count_crossings("pairwise", ALLREDUCE, hierarchy);
    ck_assert_double_eq_tol(sum.hosts, 2 * 7, 1e-9);
    ck_assert(!sum.off_rail);
    hierarchy_destroy(hierarchy);
}
END_TEST

START_TEST(alltoall_sends_one_message_for_each_host_and_rail)
{
    struct hierarchy *hierarchy = layout_regular(32, 4, 4, 4);
    struct crossings sum = count_crossings("rail-direct", ALLTOALL, hierarchy);
    ck_assert_int_eq(sum.messages, 32 * 7);
    ck_assert(!sum.off_rail);
    hierarchy_destroy(hierarchy);
}
END_TEST

UNIT_SUITE("topology", hosts_of_a_torus_follow_their_positions_from_rank_0,
           hosts_are_grouped_by_pod_then_leaf, blocks_may_be_larger_or_smaller_than_leaves,
           channels_load_all_rails_alike,
           bandwidth_algorithms_send_the_least_and_keep_to_their_rails,
           reproducible_mode_stays_hierarchical, alltoall_sends_one_message_for_each_host_and_rail)
