/* Orders are judged against the fixtures' own leaves and blocks, not by the planner's cost. */
#include "tests/unit/launcher/fixtures.h"
#include "topo/base/array.h"

static void assert_permutation(const struct plan *plan)
{
    bool seen[JOB_MAX_HOSTS] = {0}, moved = false, sound = plan->order[0] == 0;
    for (int slot = 0, rank = 0; slot < plan->host_count; slot++) {
        const struct plan_host *host = &plan->hosts[plan->order[slot]];
        sound &= !seen[plan->order[slot]] && host->node_rank == slot && host->first_rank == rank;
        seen[plan->order[slot]] = true;
        moved |= plan->order[slot] != slot;
        rank += host->tasks;
    }
    ck_assert(sound && moved == plan->reordered);
}

/* A ring through g groups crosses between them at least g times, or never if g is 1. */
static void assert_least_crossings(const struct plan *plan, const int *groups, int divisor)
{
    bool seen[JOB_MAX_HOSTS] = {0};
    int distinct = 0, crossings = 0;
    for (int slot = 0; slot < plan->host_count; slot++) {
        int group = groups[plan->order[slot]] / divisor;
        distinct += !seen[group];
        seen[group] = true;
        crossings += group != groups[plan->order[(slot + 1) % plan->host_count]] / divisor;
    }
    ck_assert_int_eq(crossings, distinct > 1 ? distinct : 0);
}

/* Each leaf holds several blocks, or a pair of leaves is one, so that they nest both ways. */
static void draw_nested_blocks(uint64_t *seed, int count, const int *leaves, int *blocks)
{
    uint32_t joined = unit_random(seed, 1 << 16);
    for (int i = 0; i < count; i++)
        blocks[i] = joined >> leaves[i] / 2 & 1 ? leaves[i] / 2 * 6
                                                : leaves[i] * 3 + (int)unit_random(seed, 3);
}

START_TEST(a_ring_enters_each_block_leaf_and_pod_once)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 200; trial++) {
        int count = 1 + (int)unit_random(&seed, 100), leaf_count = 1 + (int)unit_random(&seed, 32);
        int fan_out = 2 + 2 * (int)unit_random(&seed, 3);
        int leaves[JOB_MAX_HOSTS], blocks[JOB_MAX_HOSTS];
        struct job *job = job_create(count, 1);
        for (int i = 0; i < count; i++) {
            leaves[i] = (int)unit_random(&seed, leaf_count);
            job->hosts[i].tasks += (int)unit_random(&seed, 4);
        }
        job_add_tree(job, leaves, fan_out);
        draw_nested_blocks(&seed, count, leaves, blocks);
        if (trial % 2)
            job_add_blocks(job, blocks);
        assert_permutation(job_plan(job, ""));
        for (int divisor = 1; divisor < leaf_count; divisor *= fan_out)
            assert_least_crossings(job->plan, leaves, divisor);
        if (trial % 2)
            assert_least_crossings(job->plan, blocks, 1);
        job_destroy(job);
    }
}
END_TEST

START_TEST(racks_that_straddle_leaves_are_chained)
{
    enum {
        HOSTS = 72
    };
    int leaves[HOSTS], blocks[HOSTS];
    for (int i = 0; i < HOSTS; i++) {
        int position = i * 29 % HOSTS;
        leaves[i] = position / 16;
        blocks[i] = position / 18;
    }
    struct job *job = job_create(HOSTS, 4);
    job_add_tree(job, leaves, 8);
    job_add_blocks(job, blocks);
    assert_permutation(job_plan(job, ""));
    assert_least_crossings(job->plan, blocks, 1);
    assert_least_crossings(job->plan, leaves, 1);
    job_destroy(job);
}
END_TEST

START_TEST(a_good_order_is_left_alone)
{
    struct job *job = job_create(6, 2);
    job_add_tree(job, (int[]){2, 2, 0, 0, 1, 1}, 4);
    ck_assert(!job_plan(job, "")->reordered && !job_plan(job, "tp=2,dp=2,pp=3")->reordered);
    job_destroy(job);
}
END_TEST

START_TEST(the_users_order_wins)
{
    struct job *job = job_create(4, 1);
    job_add_tree(job, (int[]){0, 1, 0, 1}, 2);
    ck_assert(job_plan(job, "")->reordered && !job_plan(job, "order=keep")->reordered);
    job->request.keep_order = true;
    ck_assert(!job_plan(job, "order=auto")->reordered);
    job_destroy(job);
}
END_TEST

/* The documented cost of tp x dp x pp on a tree of fan-out 3. `order` NULL is Slurm's. */
static int64_t reference_cost(const struct job *job, const int *order, const int *leaves, int tp,
                              int dp)
{
    int host_of[4 * JOB_MAX_HOSTS] = {0}, ranks = 0;
    for (int slot = 0; slot < job->request.host_count; slot++)
        for (int host = order ? order[slot] : slot, task = 0; task < job->hosts[host].tasks; task++)
            host_of[ranks++] = host;
    int64_t cost = 0;
    for (int rank = 0; rank < ranks; rank++) {
        int stage = tp * dp;
        int peers[] = {rank / tp * tp + (rank + 1) % tp, rank / stage * stage + (rank + tp) % stage,
                       rank + stage < ranks ? rank + stage : rank};
        for (int axis = 0; axis < 3; axis++) {
            int from = host_of[rank], to = host_of[peers[axis]], distance = from == to ? 0 : 8;
            for (int a = leaves[from], b = leaves[to]; a != b; a /= 3, b /= 3)
                distance++;
            cost += (int64_t)distance * (int[]){1000, 10, 1}[axis];
        }
    }
    return cost;
}

START_TEST(a_plan_repeats_and_never_costs_more_than_slurms)
{
    uint64_t seed = 2;
    int improved = 0;
    for (int trial = 0; trial < 24; trial++) {
        int tp = 1 + (int)unit_random(&seed, 4), dp = 1 + (int)unit_random(&seed, 6);
        int ranks = tp * dp * (1 + (int)unit_random(&seed, 4)), count = 0;
        int leaves[JOB_MAX_HOSTS] = {0}, first[JOB_MAX_HOSTS];
        struct job *job = job_create(ranks, 1);
        for (int left = ranks; left > 0; left -= job->hosts[count++].tasks) {
            int tasks = trial % 2 ? 2 : 1 + (int)unit_random(&seed, 3);
            job->hosts[count].tasks = MIN(left, tasks);
            leaves[count] = (int)unit_random(&seed, 7);
        }
        job->request.host_count = count;
        job_add_tree(job, leaves, 3);
        char spec[40];
        snprintf(spec, sizeof spec, "tp=%d,dp=%d,pp=%d", tp, dp, ranks / tp / dp);
        assert_permutation(job_plan(job, spec));
        int64_t cost = reference_cost(job, job->plan->order, leaves, tp, dp);
        ck_assert_int_eq(cost, (int64_t)job->plan->cost);
        ck_assert_int_le(cost + job->plan->reordered, reference_cost(job, NULL, leaves, tp, dp));
        improved += job->plan->reordered;
        memcpy(first, job->plan->order, count * sizeof *first);
        ck_assert_mem_eq(first, job_plan(job, spec)->order, count * sizeof *first);
        job_destroy(job);
    }
    ck_assert_int_gt(improved, 12);
}
END_TEST

/* Of the groups of `size` slots that are `stride` apart, those that span several of `groups`. */
static int count_split(const struct plan *plan, const int *groups, int size, int stride)
{
    int split = 0;
    for (int slot = 0; slot < plan->host_count; slot++) {
        bool whole = true;
        for (int i = 1; slot / stride % size == 0 && i < size; i++)
            whole &= groups[plan->order[slot + i * stride]] == groups[plan->order[slot]];
        split += !whole;
    }
    return split;
}

static int deal_groups(const int *sizes, int group_count, int *groups)
{
    int count = 0;
    for (int round = 0; round < JOB_MAX_HOSTS; round++)
        for (int group = 0; group < group_count; group++)
            if (round < sizes[group])
                groups[count++] = group;
    return count;
}

START_TEST(only_the_hosts_left_over_share_a_tensor_group)
{
    uint64_t seed = 3;
    for (int trial = 0; trial < 8; trial++) {
        int sizes[5], blocks[JOB_MAX_HOSTS], left_over = 0, unit = 2 << trial % 2;
        for (int i = 0; i < 5; i++) {
            sizes[i] = 8 + (int)unit_random(&seed, 11);
            if (i == 4)
                sizes[i] += (unit - (left_over + sizes[i]) % unit) % unit;
            left_over += sizes[i] % unit;
        }
        struct job *job = job_create(deal_groups(sizes, 5, blocks), 4);
        job_add_blocks(job, blocks);
        assert_permutation(job_plan(job, unit == 2 ? "tp=8" : "tp=16"));
        ck_assert_int_eq(count_split(job->plan, blocks, unit, 1), left_over / unit);
        ck_assert_int_eq(job->plan->warning_count, left_over > 0);
        if (left_over)
            ck_assert_contains(job->plan->warnings[0].text, "straddle NVLink domains");
        job_destroy(job);
    }
}
END_TEST

START_TEST(heavy_axes_get_whole_leaves_wherever_they_are_listed)
{
    int leaves[JOB_MAX_HOSTS];
    struct job *job = job_create(deal_groups((int[]){11, 9, 12, 8, 8}, 5, leaves), 2);
    job_add_tree(job, leaves, 8);
    ck_assert_int_eq(count_split(job_plan(job, "tp=2,dp=8,pp=6"), leaves, 8, 1), 1);
    ck_assert_int_eq(count_split(job_plan(job, "tp=2,pp=6,dp=8"), leaves, 8, 6), 1);
    ck_assert_int_eq(count_split(job_plan(job, "tp=2,ep=16"), leaves, 8, 1), 1);
    ck_assert_int_eq(count_split(job_plan(job, "tp=2,cp=8"), leaves, 8, 1), 1);
    job_destroy(job);
}
END_TEST

START_TEST(weights_decide_which_axis_gets_the_leaves)
{
    int leaves[JOB_MAX_HOSTS];
    struct job *job = job_create(deal_groups((int[]){4, 4, 4, 4}, 4, leaves), 1);
    job_add_tree(job, leaves, 4);
    ck_assert_int_eq(count_split(job_plan(job, "dp=4,pp=4"), leaves, 4, 1), 0);
    ck_assert_int_eq(count_split(job_plan(job, "dp=4,pp=4,pp-weight=100"), leaves, 4, 4), 0);
    job_destroy(job);
}
END_TEST

START_TEST(the_nodes_own_nvlink_domains_order_them)
{
    const int domains[] = {0, 1, 0, 1};
    struct job *job = job_create(4, 1);
    job_add_nodes(job, 4, 2);
    for (int i = 0; i < 4; i++)
        snprintf(job->nodes[i]->nvlink_domain, sizeof job->nodes[i]->nvlink_domain, "rack%d",
                 domains[i]);
    ck_assert_int_eq(count_split(job_plan(job, "tp=8"), domains, 2, 1), 0);
    ck_assert(job->plan->counts_gpus && !job->plan->warning_count);
    ck_assert_contains(job_plan(job, "tp=16")->warnings[0].text, "1 of 1 tensor groups");
    job_destroy(job);
}
END_TEST

START_TEST(a_block_of_slurms_is_no_nvlink_domain_if_the_gpus_say_so)
{
    struct job *job = job_create(2, 4);
    job_add_blocks(job, (int[]){0, 0});
    ck_assert_int_eq(job_plan(job, "tp=8")->warning_count, 0);
    job_add_nodes(job, 4, 2);
    ck_assert_int_eq(job_plan(job, "tp=8")->warning_count, 1);
    job_destroy(job);
}
END_TEST

START_TEST(aggregates_of_blocks_stay_together)
{
    struct job *job = job_create(4, 1);
    job_add_fabric(job, "BlockName=a Nodes=n0\nBlockName=b Nodes=n2\nBlockName=c Nodes=n1\n"
                        "BlockName=d Nodes=n3\nBlockSizes=1,2\n");
    assert_least_crossings(job_plan(job, ""), (int[]){0, 1, 0, 1}, 1);
    job_destroy(job);
}
END_TEST

START_TEST(a_shape_counts_tasks_or_gpus)
{
    struct job *job = job_create(4, 1);
    job_add_nodes(job, 8, 2);
    ck_assert(!job_plan(job, "dp=2,pp=2")->counts_gpus);
    ck_assert(job_plan(job, "tp=8,dp=2,pp=2")->counts_gpus && job_plan(job, "tp=2")->counts_gpus);
    ck_assert(!job_try_plan(job, "tp=8,dp=3") && job->failure == PLAN_BAD_SHAPE);
    ck_assert_contains(job->error.text, "tp=8 x dp=3 = 24, not 4 tasks");
    ck_assert_contains(job->error.text, "not 32 GPUs");
    job->request.shape_inherited = true;
    ck_assert(!job_plan(job, "tp=8,dp=3")->shaped);
    job_destroy(job);
}
END_TEST

UNIT_SUITE("order", a_ring_enters_each_block_leaf_and_pod_once,
           racks_that_straddle_leaves_are_chained, a_good_order_is_left_alone, the_users_order_wins,
           a_plan_repeats_and_never_costs_more_than_slurms,
           only_the_hosts_left_over_share_a_tensor_group,
           heavy_axes_get_whole_leaves_wherever_they_are_listed,
           weights_decide_which_axis_gets_the_leaves, the_nodes_own_nvlink_domains_order_them,
           a_block_of_slurms_is_no_nvlink_domain_if_the_gpus_say_so,
           aggregates_of_blocks_stay_together, a_shape_counts_tasks_or_gpus)
