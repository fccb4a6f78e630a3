#include "launcher/slurm/allocation.h"
#include "launcher/slurm/job.h"
#include "launcher/slurm/probe.h"
#include "launcher/slurm/step_gpus.h"
#include "tests/unit/launcher/fixtures.h"
#include "topo/base/array.h"

static const char *gpus_of(const json_t *hosts, const char *name)
{
    return json_string_value(json_object_get(json_object_get(hosts, name), JOB_GPUS));
}

START_TEST(a_jobs_gpus_are_read_host_by_host)
{
    char text[] = "JobId=70 ArrayJobId=7\n     Nodes=x1 CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:0)\n\n"
                  "JobId=7 ArrayJobId=7\n   NumNodes=5\n   JOB_GRES=gpu:7\n"
                  "     Nodes=n[1-2] CPU_IDs=0-7 Mem=0 GRES=gpu:2(IDX:0,2)\n"
                  "     Nodes=n3 CPU_IDs=0 Mem=0 "
                  "GRES=gpu:a100:2(IDX:0-1),gpumem:4(IDX:5),nic(CNT:2),gpu:l4:1(IDX:3)\n"
                  "     Nodes=n4 CPU_IDs=0 Mem=0 GRES=\n"
                  "     Nodes=n5 CPU_IDs=0 Mem=0 GRES=gpu:0(IDX:N/A)\n";
    json_t *hosts = job_parse_hosts(text, "7", NULL);
    ck_assert_uint_eq(json_object_size(hosts), 5);
    ck_assert_pstr_eq(gpus_of(hosts, "n2"), "0,2");
    ck_assert_pstr_eq(gpus_of(hosts, "n3"), "0-1,3");
    ck_assert(!gpus_of(hosts, "n4") && !gpus_of(hosts, "n5"));
    json_decref(hosts);
    ck_assert_ptr_null(job_parse_hosts((char[]){"Invalid job id"}, "7", NULL));
}
END_TEST

START_TEST(a_steps_gpus_follow_from_its_options)
{
    static const struct {
        struct step_request request;
        int gpus[2];
        bool certain;
    } cases[] = {
        {{0}, {8, 4}, true},
        {{.gpus_per_node = "a100:2"}, {2, 2}, true},
        {{.gres = "gres:gpu:h100:3,gres:nic:7"}, {3, 3}, true},
        {{.gres = "gres/gpu:a100"}, {1, 1}, true},
        {{.gres = "none"}, {0, 0}, true},
        {{.gpus_per_task = "1"}, {4, 2}, true},
        {{.tres_per_task = "cpu=9,gres/gpu=2"}, {8, 4}, true},
        {{.ntasks_per_gpu = "2"}, {2, 1}, true},
        {{.gpus = "12"}, {8, 4}, true},
        {{.gpus = "6"}, {3, 3}, true},
        {{.gpus = "7"}, {3, 3}, false},
    };
    const struct host hosts[] = {{.tasks = 4, .job_gpus = 8}, {.tasks = 2, .job_gpus = 4}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        int gpus[2];
        bool certain = step_gpus_count(&cases[i].request, hosts, 2, gpus);
        ck_assert_msg(certain == cases[i].certain && !memcmp(gpus, cases[i].gpus, sizeof gpus),
                      "case %zu gives %d and %d", i, gpus[0], gpus[1]);
    }
}
END_TEST

/* Reads a host whose facts have four GPUs, on NUMA nodes 0, 0, 1 and 1. */
static struct host read_host(const char *job_gpus, const char *probe_gpus, int hidden)
{
    struct job *job = job_create(1, 1);
    struct host host = {.name = "n0"};
    job_add_nodes(job, 4, 1);
    job->nodes[0]->hidden_gpus = hidden;
    json_t *facts = node_to_json(job->nodes[0]);
    json_object_set_new(facts, FACT_SLURM_GPUS, json_string(probe_gpus));
    json_t *entry = json_pack("{s:s, s:o}", JOB_GPUS, job_gpus, HOST_FACTS, facts);
    host_read(&host, entry, NULL, NULL);
    ck_assert(host.node);
    json_decref(entry);
    job_destroy(job);
    return host;
}

START_TEST(the_planner_sees_the_jobs_gpus_with_or_without_cgroups)
{
    struct host whole = read_host("1-2", "1,2", 0), confined = read_host("2-3,6-7", "2,3,6,7", 4);
    struct host instances = read_host("9", NULL, 0);
    ck_assert(whole.node->gpu_count == 2 && whole.node->gpus[1].numa == 1);
    ck_assert_mem_eq(whole.gpu_ids, "\1\2", 2);
    ck_assert(confined.node->gpu_count == 4 && confined.has_gpu_ids);
    ck_assert_mem_eq(confined.gpu_ids, "\2\3\6\7", 4);
    ck_assert(instances.node->gpu_count == 4 && !instances.has_gpu_ids);
    node_destroy(whole.node);
    node_destroy(confined.node);
    node_destroy(instances.node);
}
END_TEST

START_TEST(an_allocation_survives_being_read_in_part)
{
    struct allocation first = {.topology = json_string("a\nb")}, second = {0};
    allocation_set_host(&first, "n1", json_pack("{s:s}", JOB_GPUS, "0"));
    allocation_set_host(&first, "n2", json_pack("{s:s}", HOST_COMPLAINT, "two\nlines"));
    char *text = allocation_format(&first), *copy = strdup(text);
    allocation_parse(&second, copy);
    ck_assert(json_equal(allocation_host(&first, "n2"), allocation_host(&second, "n2")));
    ck_assert_ptr_null(allocation_host(&second, "n3"));
    char *again = allocation_format(&second);
    ck_assert_str_eq(again, text);
    free(text);
    free(copy);
    free(again);
    allocation_clear(&first);
    allocation_clear(&second);
}
END_TEST

UNIT_SUITE("slurm", a_jobs_gpus_are_read_host_by_host, a_steps_gpus_follow_from_its_options,
           the_planner_sees_the_jobs_gpus_with_or_without_cgroups,
           an_allocation_survives_being_read_in_part)
