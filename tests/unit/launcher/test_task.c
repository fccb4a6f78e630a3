#include <arpa/inet.h>
#include <unistd.h>

#include "launcher/binding/local_address.h"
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

static struct serialize_options options = {.directory = "/runs",
                                           .variables = VARIABLES_RANKS | VARIABLES_NODE};
/* What Slurm tells the task; start_task() fills in the rest. */
static struct task_request task = {.job_id = 7, .step_id = 2};

/* Sets up a task of n1. */
static void start_task(const struct plan *plan, char *const *environment)
{
    struct error error;
    char *serialized = plan_serialize(plan, &options, &error);
    ck_assert_msg(serialized, "%s", error.text);
    struct task_request request = task;
    request.serialized = serialized;
    request.host = "n1";
    request.rank = plan->hosts[1].first_rank + task.local_rank;
    request.environment = environment;
    request.root = scratch_file(".", NULL);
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
        {"COLL_TOPO_REPORT", "/runs/a\t\"b\".json"},
        {"CUDA_VISIBLE_DEVICES", "1,0"},
        {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
        {"NCCL_IB_HCA", "=mlx5_1:1,mlx5_0:1"},
    };
    struct job *job = small_job(2);
    start_task(job_plan(job, "report=a\t\"b\".json"), NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        ck_assert_pstr_eq(value_of(expected[i][0]), expected[i][1]);
    ck_assert_pstr_eq(setup.cpus, "1,3");
    ck_assert(setup.memory_node == 1);
    struct location location;
    ck_assert_int_eq(location_decode(&location, value_of(LOCATION_VARIABLE), NULL), 0);
    ck_assert(!strcmp(location.host, "n1") && location.block == 1 && location.leaf == 0);
    ck_assert_str_eq(location.rails[0].device, "mlx5_1");
    job_destroy(job);
}
END_TEST

START_TEST(torchrun_gets_its_node_rank)
{
    struct job *job = small_job(1);
    options.variables |= VARIABLES_STATIC;
    start_task(job_plan(job, "tp=2"), ENVIRONMENT("MASTER_PORT=1234"));
    ck_assert_pstr_eq(value_of("PET_NODE_RANK"), "2");
    ck_assert_pstr_eq(value_of("PET_MASTER_ADDR"), "n0");
    ck_assert_pstr_eq(value_of("PET_MASTER_PORT"), "1234");
    ck_assert(!setup.cpus && setup.memory_node == -1);
    job_destroy(job);
}
END_TEST

static void assert_no_framework_variables(void)
{
    for (int i = 0; i < setup.variable_count; i++)
        ck_assert_msg(!strncmp(setup.variables[i], "COLL_TOPO_", 10) ||
                          !strncmp(setup.variables[i], "CUDA_", 5) ||
                          !strncmp(setup.variables[i], "NCCL_", 5),
                      "%s", setup.variables[i]);
}

START_TEST(frameworks_get_variables_only_with_the_flag_and_without_env_none)
{
    struct job *job = small_job(1);
    options.variables = ~0U >> 1;
    start_task(job_plan(job, "env=none"), NULL);
    assert_no_framework_variables();
    job_set_policy(job, "{\"env\": \"none\"}");
    start_task(job_plan(job, ""), NULL);
    assert_no_framework_variables();
    start_task(job_plan(job, "env=auto"), NULL);
    ck_assert_pstr_eq(value_of("RANK"), "2");
    job_set_policy(job, "{\"env\": \"none\", \"locked\": [\"env\"]}");
    start_task(job_plan(job, "env=auto"), NULL);
    assert_no_framework_variables();
    job_set_policy(job, "{\"env\": \"auto\"}");
    job->request.by_default = true;
    start_task(job_plan(job, ""), NULL);
    assert_no_framework_variables();
    job_destroy(job);
}
END_TEST

START_TEST(an_order_of_gpus_that_stands_changes_no_variable)
{
    struct job *job = job_create(2, 2);
    job_add_nodes(job, 2, 1);
    start_task(job_plan(job, ""), ENVIRONMENT("CUDA_VISIBLE_DEVICES=0,1"));
    ck_assert(!value_of("CUDA_VISIBLE_DEVICES") && !value_of("CUDA_DEVICE_ORDER"));
    ck_assert_pstr_eq(setup.cpus, "0,2");
    job_destroy(job);
}
END_TEST

START_TEST(slurms_own_entries_are_permuted)
{
    static char *const cases[][3] = {
        {"CUDA_VISIBLE_DEVICES=2,5", "5,2", "PCI_BUS_ID"},
        {"CUDA_VISIBLE_DEVICES=0,1", "1,0", "PCI_BUS_ID"}, /* under a device cgroup */
        {"CUDA_VISIBLE_DEVICES=GPU-z,GPU-a", "GPU-a,GPU-z", NULL},
    };
    struct job *job = small_job(2);
    job->hosts[1].gpu_ids = (uint8_t[]){2, 5};
    job_plan(job, "");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        start_task(job->plan, ENVIRONMENT(cases[i][0], "SLURM_STEP_GPUS=2,5"));
        ck_assert_pstr_eq(value_of("CUDA_VISIBLE_DEVICES"), cases[i][1]);
        ck_assert_pstr_eq(value_of("CUDA_DEVICE_ORDER"), cases[i][2]);
        ck_assert_pstr_eq(setup.cpus, "1,3");
    }
    job_destroy(job);
}
END_TEST

START_TEST(a_task_is_never_given_gpus_that_it_lacks)
{
    static char *const foreign[][2] = {
        {"CUDA_VISIBLE_DEVICES=", "SLURM_STEP_GPUS=0,1"},
        {"CUDA_VISIBLE_DEVICES=1", "SLURM_STEP_GPUS=0,1"},
        {"CUDA_VISIBLE_DEVICES=1,0", "SLURM_STEP_GPUS=0,1"},
        {"CUDA_VISIBLE_DEVICES=MIG-a,MIG-b", "SLURM_STEP_GPUS=0,1"},
        {"CUDA_VISIBLE_DEVICES=0,1", "SLURM_STEP_GPUS=2,3"},
        {"CUDA_VISIBLE_DEVICES=0,1", "A=1"},
        {"A=1", "B=2"},
    };
    struct job *job = small_job(2);
    job->hosts[1].gpu_ids = (uint8_t[]){0, 1};
    job_plan(job, "");
    for (size_t i = 0; i < ARRAY_LENGTH(foreign); i++) {
        start_task(job->plan, ENVIRONMENT(foreign[i][0], foreign[i][1]));
        ck_assert(!value_of("CUDA_VISIBLE_DEVICES") && !setup.cpus && value_of("RANK"));
    }
    job->hosts[1].gpu_ids = NULL;
    start_task(job_plan(job, ""), ENVIRONMENT("CUDA_DEVICE_ORDER=FASTEST_FIRST"));
    ck_assert(!value_of("CUDA_VISIBLE_DEVICES") && !setup.cpus);
    job->request.keep_gpus = true;
    job->request.gpu_hiding_option = "--gpus-per-task";
    start_task(job_plan(job, ""), NULL);
    ck_assert(!value_of("CUDA_VISIBLE_DEVICES") && !setup.cpus);
    ck_assert_contains(job->plan->warnings[0].text, "--gpus-per-task hides");
    job_destroy(job);
}
END_TEST

/* Four GPUs, of which 0 and 1 are on NUMA node 0. Core c has CPUs c and c + 8. */
static struct job *shared_host(void)
{
    static const uint8_t ids[] = {0, 1, 2, 3};
    struct job *job = job_create(2, 2);
    job_add_nodes(job, 4, 4);
    job->hosts[1].gpu_ids = ids;
    for (int i = 0; i < 4; i++)
        job->nodes[1]->gpus[i].minor = 3 - i;
    return job;
}

static const char *cpus_of(struct job *job, int local_rank, char *step_gpus)
{
    task.local_rank = local_rank;
    start_task(job_plan(job, ""), ENVIRONMENT("CUDA_VISIBLE_DEVICES=0,1", step_gpus));
    return setup.cpus;
}

START_TEST(binding_follows_the_steps_own_cores_and_gpus)
{
    struct job *job = shared_host();
    task.cores = "2-3,6-7";
    ck_assert_pstr_eq(cpus_of(job, 0, "SLURM_STEP_GPUS=1,3"), "2-3,10-11");
    ck_assert_pstr_eq(cpus_of(job, 1, "SLURM_STEP_GPUS=1,3"), "6-7,14-15");
    ck_assert_pstr_eq(cpus_of(job, 0, "SLURM_STEP_GPUS=2,3"), "2,6,10,14");
    options.threads_per_core = 1;
    ck_assert_pstr_eq(cpus_of(job, 1, "SLURM_STEP_GPUS=1,3"), "6-7");
    job_destroy(job);
}
END_TEST

START_TEST(a_cpuset_beats_slurms_numbers_for_cores)
{
    struct job *job = shared_host();
    hwloc_bitmap_t set = cpuset_from_list("1,5,9,13", NODE_MAX_CPUS);
    task.cores = "0,4";
    task.affinity = set;
    ck_assert_pstr_eq(cpus_of(job, 1, "SLURM_STEP_GPUS=1,3"), NULL);
    task.allowed = set;
    task.cpu_count = 4;
    ck_assert_pstr_eq(cpus_of(job, 1, "SLURM_STEP_GPUS=1,3"), "5,13");
    hwloc_bitmap_free(set);
    job_destroy(job);
}
END_TEST

START_TEST(a_device_cgroup_beats_slurms_numbers_for_gpus)
{
    /* Slurm's 0 and 1 are the minors of the last two GPUs. A loop of links refuses even root. */
    struct job *job = shared_host();
    scratch_file("dev/nvidia0", "");
    scratch_file("dev/nvidia1", "");
    ck_assert_int_eq(symlink("nvidia2", scratch_file("dev/nvidia2", NULL)), 0);
    ck_assert_int_eq(symlink("nvidia3", scratch_file("dev/nvidia3", NULL)), 0);
    ck_assert(cpus_of(job, 0, "SLURM_STEP_GPUS=0,1") && !value_of("CUDA_VISIBLE_DEVICES"));
    ck_assert_int_eq(setup.memory_node, 1);
    job_destroy(job);
}
END_TEST

/* The kernel driver lists the two GPUs in the reverse of their PCI order. */
static struct job *amd_job(void)
{
    struct job *job = small_job(2);
    for (int i = 0; i < 8; i++) {
        job->nodes[i / 2]->gpus[i % 2].amd = true;
        job->nodes[i / 2]->gpus[i % 2].minor = 128 + i % 2;
    }
    job->hosts[1].gpu_ids = job->hosts[0].gpu_ids = (const uint8_t *)"\0\1";
    scratch_file("sys/class/kfd/kfd/topology/nodes/0/properties",
                 "simd_count 0\ndrm_render_minor 0\n");
    scratch_file("sys/class/kfd/kfd/topology/nodes/1/properties",
                 "simd_count 440\ndrm_render_minor 129\nunique_id 187\n");
    scratch_file("sys/class/kfd/kfd/topology/nodes/2/properties",
                 "simd_count 440\ndrm_render_minor 128\nunique_id 170\n");
    return job;
}

START_TEST(amd_gpus_go_by_the_kernel_drivers_order)
{
    struct job *job = amd_job();
    /* On n1 the second GPU is on rail 0, and ROCm calls it 0 already. */
    start_task(job_plan(job, ""), ENVIRONMENT("ROCR_VISIBLE_DEVICES=0,1"));
    ck_assert(!value_of("ROCR_VISIBLE_DEVICES"));
    ck_assert_pstr_eq(setup.cpus, "1,3");
    start_task(job->plan,
               ENVIRONMENT("ROCR_VISIBLE_DEVICES=GPU-aa,GPU-bb", "CUDA_VISIBLE_DEVICES=0,1"));
    ck_assert_pstr_eq(value_of("ROCR_VISIBLE_DEVICES"), "GPU-bb,GPU-aa");
    ck_assert(!value_of("CUDA_VISIBLE_DEVICES") && !value_of("CUDA_DEVICE_ORDER"));
    start_task(job->plan, ENVIRONMENT("ROCR_VISIBLE_DEVICES=1"));
    ck_assert_int_eq(setup.memory_node, 0);
    start_task(job->plan, ENVIRONMENT("ROCR_VISIBLE_DEVICES=0,1", "HIP_VISIBLE_DEVICES=1"));
    ck_assert(!setup.cpus);
    /* Under a device cgroup, 0 is the first GPU that is not refused. */
    ck_assert_int_eq(symlink("renderD129", scratch_file("dev/dri/renderD129", NULL)), 0);
    start_task(job->plan, ENVIRONMENT("ROCR_VISIBLE_DEVICES=0"));
    ck_assert_int_eq(setup.memory_node, 0);
    job_destroy(job);
}
END_TEST

static void start_task_without_gpus(struct job *job, int local_rank, char *const *environment)
{
    for (int i = 0; i < job->request.host_count; i++)
        node_keep_gpus(job->nodes[i], 0);
    task.local_rank = local_rank;
    start_task(job_plan(job, ""), environment);
}

START_TEST(a_task_without_gpus_gets_the_hca_of_its_numa_node)
{
    struct job *job = job_create(2, 4);
    job_add_nodes(job, 2, 2);
    job_add_cables(job, (int[]){0, 0, 0, 0}, 2);
    start_task_without_gpus(job, 1, NULL);
    ck_assert_pstr_eq(setup.cpus, "1,5");
    ck_assert(setup.memory_node == 0 && !strncmp(value_of("UCX_NET_DEVICES"), "mlx5_0:1", 8));
    ck_assert(!strstr(value_of("UCX_NET_DEVICES"), "mlx5_1"));
    start_task_without_gpus(job, 2, NULL);
    ck_assert_pstr_eq(setup.cpus, "2,6");
    ck_assert(setup.memory_node == 1 && !strncmp(value_of("UCX_NET_DEVICES"), "mlx5_1:1", 8));
    start_task_without_gpus(job, 2, ENVIRONMENT("UCX_NET_DEVICES=all"));
    ck_assert(!value_of("UCX_NET_DEVICES"));
    job->request.by_default = true;
    start_task_without_gpus(job, 2, NULL);
    ck_assert(!setup.cpus && !value_of("UCX_NET_DEVICES"));
    job_destroy(job);
}
END_TEST

START_TEST(tasks_keep_all_hcas_where_rails_are_apart)
{
    struct job *job = small_job(2);
    start_task_without_gpus(job, 1, NULL);
    ck_assert_pstr_eq(setup.cpus, "1,3");
    ck_assert(!value_of("UCX_NET_DEVICES"));
    job_destroy(job);
}
END_TEST

START_TEST(local_addresses_sort_in_plan_order_and_all_are_real)
{
    static const int sizes[] = {1, 2, 17, 18, 81, 82, 1000, LOCAL_ADDRESS_MAX_HOSTS};
    uint64_t state = 1;
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        char previous[INET6_ADDRSTRLEN] = "", text[INET6_ADDRSTRLEN];
        for (int rank = 0; rank < sizes[i]; rank++) {
            uint32_t address = unit_random(&state, UINT32_MAX);
            struct in6_addr parsed = {0};
            local_address_spell(address, rank, sizes[i], text);
            bool valid = rank ? inet_pton(AF_INET6, text, &parsed) && IN6_IS_ADDR_V4MAPPED(&parsed)
                              : inet_pton(AF_INET, text, &parsed.s6_addr32[3]);
            if (!valid || ntohl(parsed.s6_addr32[3]) != address || strcmp(previous, text) >= 0)
                ck_abort_msg("%s after %s", text, previous);
            memcpy(previous, text, sizeof text);
        }
    }
}
END_TEST

START_TEST(the_users_variables_and_nccl_files_win)
{
    struct job *job = small_job(2);
    start_task(job_plan(job, ""), ENVIRONMENT("MASTER_ADDR=x", "RANK=9", "NCCL_IB_HCA=y"));
    ck_assert(!value_of("MASTER_ADDR") && !value_of("RANK") && !value_of("NCCL_IB_HCA"));
    scratch_file("etc/nccl.conf", "#NCCL_IB_HCA=mlx5\n");
    start_task(job->plan, NULL);
    ck_assert(value_of("NCCL_IB_HCA"));
    scratch_file("etc/nccl.conf", "NCCL_DEBUG=WARN\r\nNCCL_IB_HCA=mlx5\r\n");
    start_task(job->plan, NULL);
    ck_assert(!value_of("NCCL_IB_HCA"));
    job_destroy(job);
}
END_TEST

START_TEST(a_nested_step_replaces_its_parents_ranks)
{
    struct job *job = small_job(2);
    start_task(job_plan(job, ""), ENVIRONMENT("COLL_TOPO_RANK=0", "COLL_TOPO_PLAN={}", "RANK=0"));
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
    start_task(job_plan(job, ""), NULL);
    ck_assert_pstr_eq(value_of("A"), "$(a)");
    ck_assert_pstr_eq(value_of("NCCL_IB_HCA"), "site");
    ck_assert_pstr_eq(value_of("COLL_TOPO_NICS"), "mlx*");
    ck_assert_pstr_eq(value_of("COLL_TOPO_TUNING"), "/t.json");
    start_task(job->plan, users);
    ck_assert(!value_of("A") && !value_of("COLL_TOPO_NICS"));
    job->policy.locked = LOCK_NICS | LOCK_ENVIRONMENT;
    start_task(job->plan, users);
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
        hosts[i] = (struct request_host){names[i], 8, job->nodes[0], NULL, 0};
    }
    job->request.hosts = hosts;
    job->request.host_count = HOSTS;
    char *serialized = plan_serialize(job_plan(job, ""), &options, NULL);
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

UNIT_SUITE("task", amd_gpus_go_by_the_kernel_drivers_order,
           a_task_without_gpus_gets_the_hca_of_its_numa_node,
           tasks_keep_all_hcas_where_rails_are_apart, a_task_learns_where_it_sits,
           torchrun_gets_its_node_rank,
           frameworks_get_variables_only_with_the_flag_and_without_env_none,
           an_order_of_gpus_that_stands_changes_no_variable, slurms_own_entries_are_permuted,
           binding_follows_the_steps_own_cores_and_gpus, a_cpuset_beats_slurms_numbers_for_cores,
           a_device_cgroup_beats_slurms_numbers_for_gpus,
           local_addresses_sort_in_plan_order_and_all_are_real,
           a_task_is_never_given_gpus_that_it_lacks, the_users_variables_and_nccl_files_win,
           a_nested_step_replaces_its_parents_ranks, site_variables_yield_unless_locked,
           the_serialized_plan_grows_with_hosts_not_ranks,
           the_serialized_plan_of_131072_ranks_is_under_a_megabyte,
           a_cut_serialized_plan_is_an_error)
