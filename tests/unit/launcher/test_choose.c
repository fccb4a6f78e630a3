#include "launcher/placement/choose.h"
#include "tests/unit/launcher/fixtures.h"

/* Returns how many of the chosen hosts have each label. */
static void choose(struct job *job, struct hosts_wanted wanted, const int *labels, int *taken)
{
    int hosts[JOB_MAX_HOSTS], count = job->request.host_count;
    bool seen[JOB_MAX_HOSTS] = {0};
    for (int i = 0; i < count; i++)
        hosts[i] = i;
    ck_assert_int_eq(choose_hosts(job_plan(job, "order=keep"), hosts, count, wanted), 0);
    for (int i = 0; i < count; i++) {
        ck_assert(!seen[hosts[i]]);
        seen[hosts[i]] = true;
        taken[labels[hosts[i]]] += i < wanted.count;
    }
    job_destroy(job);
}

START_TEST(no_fewer_leaves_would_do)
{
    uint64_t seed = 1;
    for (int trial = 0; trial < 300; trial++) {
        int count = 2 + (int)unit_random(&seed, 60), leaves[JOB_MAX_HOSTS];
        int sizes[12] = {0}, taken[12] = {0}, used = 0, needed = 0;
        struct hosts_wanted wanted = {1 + (int)unit_random(&seed, count), 1, trial % 2};
        struct job *job = job_create(count, 1);
        for (int i = 0; i < count; i++)
            sizes[leaves[i] = (int)unit_random(&seed, 12)]++;
        job_add_tree(job, leaves, 12);
        choose(job, wanted, leaves, taken);
        for (int size = count; size > 0; size--)
            for (int leaf = 0; leaf < 12 && wanted.count > 0; leaf++) {
                needed += sizes[leaf] == size;
                wanted.count -= sizes[leaf] == size ? size : 0;
            }
        for (int leaf = 0; leaf < 12; leaf++)
            used += taken[leaf] > 0;
        ck_assert_int_eq(used, needed);
    }
}
END_TEST

START_TEST(tensor_groups_get_whole_parts_of_nvlink_domains)
{
    int blocks[18], taken[3] = {0};
    struct job *job = job_create(18, 1);
    for (int i = 0; i < 18; i++)
        blocks[i] = i < 7 ? 0 : i < 14 ? 1 : 2;
    job_add_blocks(job, blocks);
    choose(job, (struct hosts_wanted){12, 4, false}, blocks, taken);
    ck_assert(taken[0] == 4 && taken[1] == 4 && taken[2] == 4);
}
END_TEST

START_TEST(each_leaf_keeps_a_reducer)
{
    int leaves[24], taken[3] = {0};
    struct job *job = job_create(24, 1);
    for (int i = 0; i < 24; i++)
        leaves[i] = i % 3;
    job_add_tree(job, leaves, 3);
    choose(job, (struct hosts_wanted){21, 1, true}, leaves, taken);
    ck_assert(taken[0] == 7 && taken[1] == 7 && taken[2] == 7);
}
END_TEST

UNIT_SUITE("choose", no_fewer_leaves_would_do, tensor_groups_get_whole_parts_of_nvlink_domains,
           each_leaf_keeps_a_reducer)
