/* Placing ranks for measured traffic. */
#include "launcher/binding/binding.h"
#include "tests/unit/launcher/fixtures.h"
#include "topo/base/array.h"

#define MOST_FLOWS 4096

static struct matrix traffic;
static struct matrix_flow flows[MOST_FLOWS];
static int flow_count;

static void add_flow(int from, int to, float bytes)
{
    ck_assert_int_lt(flow_count, MOST_FLOWS);
    flows[flow_count++] = (struct matrix_flow){from, to, bytes};
}

static struct plan *try_plan(struct job *job, int ranks, const char *spec)
{
    matrix_clear(&traffic);
    ck_assert_int_eq(matrix_init(&traffic, ranks, flows, flow_count), 0);
    job->request.traffic = &traffic;
    return job_try_plan(job, spec);
}

/* Also checks what holds of every plan. */
static struct plan *plan_like(struct job *job, int ranks)
{
    struct plan *plan = try_plan(job, ranks, "like=last.json");
    int tasks[JOB_MAX_HOSTS] = {0}, rank = 0;
    ck_assert_msg(plan, "%s", job->error.text);
    for (const struct run *run = plan->runs; run < plan->runs + plan->run_count; run++) {
        if (run->first_rank != rank || run->first_task != tasks[run->host])
            ck_abort_msg("the run of rank %d is out of step", rank);
        tasks[run->host] += run->count;
        rank += run->count;
    }
    for (int i = 0; i < plan->host_count; i++)
        if (tasks[i] != job->hosts[i].tasks || plan->order[plan->hosts[i].node_rank] != i)
            ck_abort_msg("host %d has %d tasks", i, tasks[i]);
    ck_assert(plan->runs[0].host == 0 && plan->cost <= plan->cost_before);
    return plan;
}

static void add_far_pairs(int ranks)
{
    for (int rank = 0; rank < ranks / 2; rank++)
        add_flow(rank, rank + ranks / 2, 1000);
}

START_TEST(heavy_pairs_share_a_host_even_without_topology)
{
    struct job *job = job_create(8, 2);
    add_far_pairs(16);
    ck_assert(plan_like(job, 16)->cost == 0 && job->plan->run_count == 16);
    ck_assert(!try_plan(job, 16, "like=last.json,order=keep")->reordered);
    job_destroy(job);
}
END_TEST

START_TEST(heavy_groups_share_a_block_before_a_leaf)
{
    struct job *job = job_create(8, 2);
    job_add_tree(job, (int[]){0, 0, 0, 0, 1, 1, 1, 1}, 2);
    job_add_blocks(job, (int[]){0, 1, 2, 3, 0, 1, 2, 3});
    for (int a = 0; a < 16; a++)
        for (int b = a + 4; b < 16; b += 4)
            add_flow(a, b, 1000);
    struct plan *plan = plan_like(job, 16);
    for (int rank = 4; rank < 16; rank++)
        ck_assert_int_eq(plan->host_of[rank] % 4, plan->host_of[rank - 4] % 4);
    job_destroy(job);
}
END_TEST

START_TEST(ranks_stay_consecutive_where_the_launch_cannot_carry_more)
{
    struct job *job = job_create(8, 2);
    add_far_pairs(16);
    job->request.most_runs = 15;
    job->request.runs_reason = "of PMI";
    ck_assert_int_eq(plan_like(job, 16)->run_count, 8);
    ck_assert_contains(job->plan->warnings[1].text, "since of PMI");
    job_destroy(job);
}
END_TEST

START_TEST(a_report_fits_the_tasks_or_the_gpus)
{
    struct job *job = job_create(4, 1);
    job_add_nodes(job, 2, 1);
    job_add_tree(job, (int[]){0, 0, 1, 1}, 2);
    add_far_pairs(8);
    struct plan *plan = plan_like(job, 8);
    ck_assert(plan->counts_gpus && plan->host_of[2] == 1);
    ck_assert(!try_plan(job, 12, "like=last.json") && job->failure == PLAN_BAD_SHAPE);
    ck_assert_str_eq(job->error.text, "last.json is of a job of 12 ranks, not of 4");
    job->request.shape_inherited = true;
    ck_assert(!try_plan(job, 12, "like=last.json")->host_of);
    job_destroy(job);
}
END_TEST

START_TEST(heavy_pairs_get_bridged_gpus)
{
    struct job *job = job_create(1, 4);
    job_add_nodes(job, 4, 2);
    job->nodes[0]->domain_count = 2;
    for (int i = 0; i < 16; i++) {
        job->nodes[0]->gpus[i / 4].domain = i / 8;
        job->nodes[0]->gpus[i / 4].links[i % 4] = (i / 4 ^ 1) == i % 4;
    }
    add_far_pairs(4);
    const int *gpus = plan_like(job, 4)->hosts[0].binding->gpus;
    ck_assert((gpus[0] ^ 1) == gpus[2] && (gpus[1] ^ 1) == gpus[3]);
    job_destroy(job);
}
END_TEST

/* Each of the 2 x 36 edges of a periodic 6 x 6 mesh can be one hop. */
START_TEST(a_mesh_is_laid_along_a_torus)
{
    struct job *job = job_create(36, 1);
    char text[512] = "- topology: t\n  torus3d:\n    toruses:\n      - name: t\n"
                     "        dims: {x: 6, y: 6, z: 1}\n        nodes: n0";
    for (int cell = 1; cell < 36; cell++) {
        snprintf(text + strlen(text), sizeof text - strlen(text), ",n%d",
                 cell * 5 % 37 == 36 ? 32 : cell * 5 % 37);
    }
    job_add_fabric(job, text);
    for (int rank = 0; rank < 36; rank++) {
        add_flow(rank, rank - rank % 6 + (rank + 1) % 6, 1);
        add_flow(rank, (rank + 6) % 36, 1);
    }
    ck_assert_double_le(plan_like(job, 36)->cost, 72 * 1.25);
    ck_assert_double_gt(job->plan->cost_before, 72 * 2);
    job_destroy(job);
}
END_TEST

START_TEST(any_traffic_on_any_hosts_gives_a_whole_plan)
{
    uint64_t state = 1;
    for (int trial = 0; trial < 30; trial++) {
        int hosts = 1 + (int)unit_random(&state, 20), ranks = 0, leaves[20], blocks[20];
        struct job *job = job_create(hosts, 1);
        for (int i = 0; i < hosts; i++) {
            ranks += job->hosts[i].tasks = trial % 2 ? 3 : 1 + (int)unit_random(&state, 6);
            leaves[i] = (int)unit_random(&state, 5);
            blocks[i] = (int)unit_random(&state, 3);
        }
        job_add_tree(job, leaves, 2);
        if (trial % 3 == 0)
            job_add_blocks(job, blocks);
        flow_count = 0;
        for (int i = (int)unit_random(&state, 2 * ranks); i >= 0; i--)
            add_flow((int)unit_random(&state, ranks), (int)unit_random(&state, ranks),
                     (float)(UINT64_C(1) << unit_random(&state, 60)));
        plan_like(job, ranks);
        job_destroy(job);
    }
}
END_TEST

UNIT_SUITE("map", heavy_pairs_share_a_host_even_without_topology,
           heavy_groups_share_a_block_before_a_leaf,
           ranks_stay_consecutive_where_the_launch_cannot_carry_more,
           a_report_fits_the_tasks_or_the_gpus, heavy_pairs_get_bridged_gpus,
           a_mesh_is_laid_along_a_torus, any_traffic_on_any_hosts_gives_a_whole_plan)
