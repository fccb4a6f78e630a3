#include "launcher/binding/task.h"
#include "tests/unit/launcher/fixtures.h"
#include "topo/base/array.h"

#define ENVIRONMENT(...) ((char *[]){__VA_ARGS__, NULL})

static struct task_setup setup;

/* Four hosts in two NVLink domains that interleave; n1's two cables are swapped. */
static struct job *small_job(int tasks)
{
    struct job *job = job_create(4, tasks);
    job_add_nodes(job, 2, 1);
    job_add_cables(job, (int[]){0, 1, 1, 0, 0, 1, 0, 1}, 2);
    job_add_blocks(job, (int[]){0, 1, 0, 1});
    return job;
}

/* Sets up local task 0 of n1. */
static void start_task(const struct plan *plan, char *const *environment, const char *resources)
{
    struct error error;
    char *serialized =
        plan_serialize(plan, &(struct serialize_options){.directory = "/runs"}, &error);
    ck_assert_msg(serialized, "%s", error.text);
    struct task_request request = {.serialized = serialized,
                                   .host = "n1",
                                   .rank = plan->hosts[1].first_rank,
                                   .job_id = 7,
                                   .step_id = 2,
                                   .environment = environment,
                                   .resources = resources,
                                   .root = scratch_file(".", NULL)};
    task_setup_clear(&setup);
    ck_assert_msg(task_setup_create(&setup, &request, &error) == 0, "%s", error.text);
    free(serialized);
}

static const char *value_of(const char *name)
{
    for (int i = 0; i < setup.variable_count; i++)
        if (!strncmp(setup.variables[i], name, strlen(name)) &&
            setup.variables[i][strlen(name)] == '=')
            return setup.variables[i] + strlen(name) + 1;
    return NULL;
}

START_TEST(a_task_learns_where_it_sits)
{
    static const char *const expected[][2] = {
        {"RANK", "4"},
        {"LOCAL_RANK", "0"},
        {"WORLD_SIZE", "8"},
        {"LOCAL_WORLD_SIZE", "2"},
        {"NODE_RANK", "2"},
        {"PET_NODE_RANK", NULL},
        {"MASTER_ADDR", "n0"},
        {"MASTER_PORT", "20709"},
        {"COLL_TOPO_RANK", "4"},
        {"COLL_TOPO_SIZE", "8"},
        {"COLL_TOPO_REPORT", "/runs/a\t\"b\".json"},
        {"CUDA_VISIBLE_DEVICES", "GPU-b,GPU-a"},
        {"CUDA_DEVICE_ORDER", NULL},
        {"NCCL_IB_HCA", "=mlx5_1:1,mlx5_0:1"},
    };
    struct job *job = small_job(2);
    scratch_file("proc/driver/nvidia/gpus/0000:e0:00.0/information",
                 "IRQ: 1\nGPU UUID: \t GPU-a\n");
    scratch_file("proc/driver/nvidia/gpus/0000:e1:00.0/information",
                 "IRQ: 2\nGPU UUID: \t GPU-b\n");
    start_task(job_plan(job, "report=a\t\"b\".json"), NULL, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        ck_assert_pstr_eq(value_of(expected[i][0]), expected[i][1]);
    ck_assert_pstr_eq(setup.cpus, "1,3");
    ck_assert(setup.memory_node == 1 && setup.inject);
    struct seat seat;
    ck_assert_int_eq(seat_decode(&seat, value_of(SEAT_VARIABLE), NULL), 0);
    ck_assert(!strcmp(seat.host, "n1") && seat.block == 1 && seat.leaf == 0);
    ck_assert_str_eq(seat.rails[0].device, "mlx5_1");
    job_destroy(job);
}
END_TEST

START_TEST(torchrun_gets_its_node_rank)
{
    struct job *job = small_job(1);
    start_task(job_plan(job, "tp=2"), ENVIRONMENT("MASTER_PORT=1234"), NULL);
    ck_assert_pstr_eq(value_of("PET_NODE_RANK"), "2");
    ck_assert_pstr_eq(value_of("PET_MASTER_ADDR"), "n0");
    ck_assert_pstr_eq(value_of("PET_MASTER_PORT"), "1234");
    ck_assert(!setup.cpus && setup.memory_node == -1);
    job->request.by_default = true;
    start_task(job_plan(job, ""), NULL, NULL);
    ck_assert(!value_of("PET_NODE_RANK") && value_of("NODE_RANK"));
    job_destroy(job);
}
END_TEST

START_TEST(without_uuids_slurms_ordinals_are_reordered)
{
    struct job *job = small_job(2);
    start_task(job_plan(job, ""), ENVIRONMENT("CUDA_VISIBLE_DEVICES=2,5"), NULL);
    ck_assert_pstr_eq(value_of("CUDA_VISIBLE_DEVICES"), "5,2");
    ck_assert_pstr_eq(value_of("CUDA_DEVICE_ORDER"), "PCI_BUS_ID");
    job_destroy(job);
}
END_TEST

START_TEST(a_task_is_never_given_gpus_that_it_lacks)
{
    static char *const foreign[] = {"CUDA_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES=1",
                                    "CUDA_VISIBLE_DEVICES=MIG-a,MIG-b"};
    struct job *job = small_job(2);
    job->hosts[1].resources = "gpus 0,1";
    job_plan(job, "");
    for (size_t i = 0; i < ARRAY_LENGTH(foreign); i++) {
        start_task(job->plan, ENVIRONMENT(foreign[i]), "gpus 0,1");
        ck_assert(!value_of("CUDA_VISIBLE_DEVICES") && !setup.cpus);
    }
    start_task(job->plan, NULL, "gpus 2,3");
    ck_assert(!value_of("CUDA_VISIBLE_DEVICES") && !setup.cpus && value_of("RANK"));
    start_task(job->plan, NULL, "gpus 0,1");
    ck_assert(value_of("CUDA_VISIBLE_DEVICES") && setup.cpus);
    job->request.keep_gpus = true;
    job->request.gpu_hiding_option = "--gpus-per-task";
    start_task(job_plan(job, ""), NULL, NULL);
    ck_assert(!value_of("CUDA_VISIBLE_DEVICES") && !setup.cpus);
    ck_assert_contains(job->plan->warnings[0].text, "--gpus-per-task hides");
    job_destroy(job);
}
END_TEST

START_TEST(the_users_variables_and_nccl_files_win)
{
    struct job *job = small_job(2);
    start_task(job_plan(job, ""), ENVIRONMENT("MASTER_ADDR=x", "RANK=9", "NCCL_IB_HCA=y"), NULL);
    ck_assert(!value_of("MASTER_ADDR") && !value_of("RANK") && !value_of("NCCL_IB_HCA"));
    ck_assert_pstr_eq(value_of("COLL_TOPO_RANK"), "4");
    scratch_file("etc/nccl.conf", "#NCCL_IB_HCA=mlx5\n");
    start_task(job->plan, NULL, NULL);
    ck_assert(value_of("NCCL_IB_HCA"));
    scratch_file("etc/nccl.conf", "NCCL_DEBUG=WARN\r\nNCCL_IB_HCA=mlx5\r\n");
    start_task(job->plan, NULL, NULL);
    ck_assert(!value_of("NCCL_IB_HCA"));
    job_destroy(job);
}
END_TEST

START_TEST(a_nested_step_replaces_its_parents_ranks)
{
    struct job *job = small_job(2);
    start_task(job_plan(job, ""), ENVIRONMENT("COLL_TOPO_RANK=0", "COLL_TOPO_PLAN={}", "RANK=0"),
               NULL);
    ck_assert_pstr_eq(value_of("RANK"), "4");
    job_destroy(job);
}
END_TEST

START_TEST(site_variables_yield_unless_locked)
{
    struct job *job = small_job(2);
    char *const *users = ENVIRONMENT("A=mine", "COLL_TOPO_NICS=eth0");
    job_set_policy(job, "{\"nics\": \"mlx*\", \"tuning\": \"/t.json\","
                        "\"environment\": {\"A\": \"$(a)\", \"NCCL_IB_HCA\": \"site\"}}");
    start_task(job_plan(job, ""), NULL, NULL);
    ck_assert_pstr_eq(value_of("A"), "$(a)");
    ck_assert_pstr_eq(value_of("NCCL_IB_HCA"), "site");
    ck_assert_pstr_eq(value_of("COLL_TOPO_NICS"), "mlx*");
    ck_assert_pstr_eq(value_of("COLL_TOPO_TUNING"), "/t.json");
    start_task(job->plan, users, NULL);
    ck_assert(!value_of("A") && !value_of("COLL_TOPO_NICS"));
    job->policy.locked = LOCK_NICS | LOCK_ENVIRONMENT;
    start_task(job->plan, users, NULL);
    ck_assert(value_of("A") && value_of("COLL_TOPO_NICS"));
    job_destroy(job);
}
END_TEST

static size_t serialized_length(int hosts, int tasks)
{
    struct job *job = job_create(hosts, tasks);
    job_add_nodes(job, 8, 32);
    char *serialized = plan_serialize(job_plan(job, ""), NULL, NULL);
    size_t length = strlen(serialized);
    free(serialized);
    job_destroy(job);
    return length;
}

START_TEST(the_serialized_plan_grows_with_hosts_not_ranks)
{
    size_t more_hosts = serialized_length(256, 64) - serialized_length(128, 64);
    ck_assert_uint_le(more_hosts, 128 * 24);
    ck_assert_uint_le(more_hosts, serialized_length(256, 8) - serialized_length(128, 8) + 1);
}
END_TEST

START_TEST(the_serialized_plan_of_131072_ranks_is_under_a_megabyte)
{
    enum {
        HOSTS = 16384
    };
    static char names[HOSTS][24];
    static struct request_host hosts[HOSTS];
    struct job *job = job_create(1, 8);
    job_add_nodes(job, 8, 56);
    job_add_fabric(job, "SwitchName=a Nodes=gpu-node-[00000-08191]\n"
                        "SwitchName=b Nodes=gpu-node-[08192-16383]\nSwitchName=c Switches=a,b\n");
    for (int i = 0; i < HOSTS; i++) {
        snprintf(names[i], sizeof names[i], "gpu-node-%05d", i);
        hosts[i] = (struct request_host){names[i], 8, job->nodes[0], "all", 0};
    }
    job->request.hosts = hosts;
    job->request.host_count = HOSTS;
    char *serialized = plan_serialize(job_plan(job, ""), NULL, NULL);
    ck_assert_uint_lt(strlen(serialized), 1000000);
    struct task_request request = {
        .serialized = serialized, .host = names[HOSTS - 1], .local_rank = 7};
    ck_assert_int_eq(task_setup_create(&setup, &request, NULL), 0);
    ck_assert_pstr_eq(value_of("NODE_RANK"), "16383");
    ck_assert_pstr_eq(setup.cpus, "98-111,210-223");
    free(serialized);
    job_destroy(job);
}
END_TEST

START_TEST(a_cut_serialized_plan_is_an_error)
{
    struct job *job = small_job(2);
    char *serialized = plan_serialize(job_plan(job, ""), NULL, NULL);
    struct task_request request = {.serialized = serialized, .host = "n"};
    ck_assert_int_eq(task_setup_create(&setup, &request, &job->error), -1);
    ck_assert_contains(job->error.text, "n is not in the plan");
    request.host = "n3";
    for (size_t length = strlen(serialized); length-- > 0;) {
        serialized[length] = '\0';
        ck_assert_int_eq(task_setup_create(&setup, &request, NULL), -1);
    }
    free(serialized);
    job_destroy(job);
}
END_TEST

UNIT_SUITE("task", a_task_learns_where_it_sits, torchrun_gets_its_node_rank,
           without_uuids_slurms_ordinals_are_reordered, a_task_is_never_given_gpus_that_it_lacks,
           the_users_variables_and_nccl_files_win, a_nested_step_replaces_its_parents_ranks,
           site_variables_yield_unless_locked, the_serialized_plan_grows_with_hosts_not_ranks,
           the_serialized_plan_of_131072_ranks_is_under_a_megabyte,
           a_cut_serialized_plan_is_an_error)
