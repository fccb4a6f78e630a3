#include "launcher/binding/binding.h"
#include "launcher/binding/cpus.h"
#include "launcher/placement/figures.h"
#include "tests/unit/launcher/fixtures.h"
#include "topo/base/array.h"

#define HOSTS 6
#define RAILS 4

/* `odd` gives the rails of the HCAs of one host. */
static struct job *cabled_job(int host, const int odd[RAILS])
{
    int rails[HOSTS * RAILS];
    for (int i = 0; i < HOSTS * RAILS; i++)
        rails[i] = i / RAILS == host ? odd[i % RAILS] : i % RAILS;
    struct job *job = job_create(HOSTS, RAILS);
    job_add_nodes(job, RAILS, 4);
    job_add_cables(job, rails, RAILS);
    return job;
}

static void assert_gpus(const struct plan *plan, int host, const char *expected)
{
    char text[NODE_MAX_GPUS + 1] = "";
    for (int i = 0; i < plan->hosts[host].binding->gpu_count; i++)
        text[i] = (char)('0' + plan->hosts[host].binding->gpus[i]);
    ck_assert_str_eq(text, expected);
}

static void assert_json(json_t *value, const char *expected)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    for (char *quote = text; (quote = strchr(quote, '"'));)
        *quote = '\'';
    ck_assert_str_eq(text, expected);
    free(text);
    json_decref(value);
}

static int64_t mismatches(const struct plan *plan, bool before)
{
    struct axis_figures figures;
    ck_assert_int_eq(figures_measure(plan, AXIS_DP, before, &figures), 0);
    return figures.rail_mismatches;
}

START_TEST(local_ranks_follow_the_cables_of_any_host)
{
    for (int odd = 0; odd < HOSTS; odd += 3) {
        struct job *job = cabled_job(odd, (int[]){2, 0, 1, 3});
        struct location location;
        const struct plan *plan = job_plan(job, "tp=4");
        assert_gpus(plan, odd, "1203");
        assert_gpus(plan, 1, "0123");
        assert_json(binding_hca_list(&plan->hosts[odd]), "'=mlx5_1:1,mlx5_2:1,mlx5_0:1,mlx5_3:1'");
        plan_location(plan, odd, &location);
        ck_assert_int_eq(location.rail_count, RAILS);
        ck_assert_str_eq(location.rails[2].device, "mlx5_0");
        ck_assert(mismatches(plan, true) == 6 && mismatches(plan, false) == 0);
        ck_assert_int_eq(mismatches(job_plan(job, ""), true), 6);
        ck_assert_int_eq(mismatches(job_plan(job, "tp=4,bind=none"), false), 6);
        job_destroy(job);
    }
}
END_TEST

START_TEST(guids_beat_device_names)
{
    struct job *job = cabled_job(0, (int[]){0, 1, 2, 3});
    struct nic *nics = job->nodes[2]->nics;
    uint64_t guid = nics[0].guid;
    nics[0].guid = nics[3].guid;
    nics[3].guid = guid;
    job->nodes[3]->nics[1].guid = 0xfeed; /* replaced since the sweep */
    assert_gpus(job_plan(job, ""), 2, "3120");
    ck_assert_int_eq(job->plan->hosts[3].binding->rails[1], 1);
    job_destroy(job);
}
END_TEST

START_TEST(a_missing_rail_keeps_its_place)
{
    struct job *job = cabled_job(2, (int[]){0, -1, 2, 3});
    job->nodes[4]->nics[2].state = NIC_DOWN;
    node_pair(job->nodes[4]);
    struct location location;
    plan_location(job_plan(job, ""), 2, &location);
    ck_assert_str_eq(location.rails[1].device, "");
    ck_assert_str_eq(location.rails[2].device, "mlx5_2");
    assert_json(binding_hca_list(&job->plan->hosts[2]), "'=mlx5_0:1,mlx5_2:1,mlx5_3:1'");
    assert_json(binding_hca_list(&job->plan->hosts[4]), "'=mlx5_0:1,mlx5_1:1,mlx5_3:1'");
    assert_gpus(job->plan, 2, "0123");
    assert_gpus(job->plan, 4, "0123");
    job_destroy(job);
}
END_TEST

START_TEST(hcas_on_one_leaf_are_all_used)
{
    struct job *job = job_create(2, 2);
    struct location location;
    job_add_nodes(job, 2, 1);
    job_add_cables(job, (int[]){0, 0, 0, 0}, 2);
    plan_location(job_plan(job, ""), 1, &location);
    ck_assert_int_eq(location.rail_count, 2);
    ck_assert_str_eq(location.rails[1].device, "mlx5_1");
    job_destroy(job);
}
END_TEST

START_TEST(on_ethernet_subnets_are_the_rails)
{
    struct job *job = job_create(3, 2);
    job_add_nodes(job, 2, 1);
    for (int host = 0; host < 3; host++)
        for (int i = 0; i < 2; i++) {
            struct node *node = job->nodes[host];
            struct netif *netif = netif_list_add(&node->netifs);
            int subnet = host == 1 ? 1 - i : i;
            *netif = (struct netif){.address.s6_addr = {[10] = 0xff, 0xff, 10, 0, subnet, 1 + host},
                                    .prefix = 24,
                                    .chosen = true};
            snprintf(netif->name, sizeof netif->name, "eth%d", i);
            snprintf(node->nics[i].interface, NIC_NAME_SIZE, "eth%d", i);
        }
    assert_gpus(job_plan(job, ""), 1, "10");
    assert_gpus(job->plan, 2, "01");
    ck_assert_int_eq(job->plan->rail_count, 0); /* the runtime finds subnets by itself */
    job_destroy(job);
}
END_TEST

START_TEST(gpus_of_a_cube_mesh_form_a_ring)
{
    struct job *job = job_create(1, 8);
    job_add_nodes(job, 8, 4);
    struct gpu *gpus = job->nodes[0]->gpus;
    for (int a = 0; a < 8; a++)
        for (int b = 0; b < 8; b++)
            gpus[a].links[b] = a != b && (a / 4 == b / 4 || a % 4 == b % 4);
    const int *order = job_plan(job, "")->hosts[0].binding->gpus;
    int seen = 0;
    for (int i = 0; i < 8; i++) {
        ck_assert(gpus[order[i]].links[order[(i + 1) % 8]]);
        seen |= 1 << order[i];
    }
    ck_assert_int_eq(seen, 0xff);
    job_destroy(job);
}
END_TEST

START_TEST(bridged_pairs_stay_together_even_against_the_rails)
{
    struct job *job = cabled_job(0, (int[]){0, 1, 2, 3});
    for (int host = 0; host < HOSTS; host++) {
        struct node *node = job->nodes[host];
        node->domain_count = 2;
        for (int a = 0; a < RAILS; a++) {
            node->gpus[a].domain = a % 2;
            for (int b = 0; b < RAILS; b++)
                node->gpus[a].links[b] = abs(a - b) == 2;
        }
    }
    assert_gpus(job_plan(job, "tp=2"), 5, "0213");
    ck_assert_int_eq(job->plan->warning_count, 0);
    ck_assert_contains(job_plan(job, "tp=4")->warnings[0].text, "6 of 6 tensor groups");
    job_destroy(job);
}
END_TEST

static json_t *bindings(struct job *job, const char *spec)
{
    const struct plan *plan = job_plan(job, spec);
    return cpus_describe(plan, &plan->hosts[0]);
}

START_TEST(tasks_share_the_cores_near_their_gpus)
{
    struct job *job = cabled_job(0, (int[]){3, 1, 2, 0});
    assert_json(bindings(job, ""),
                "[{'cpus':'4-5,12-13','memory':1},{'cpus':'0-1,8-9','memory':0},"
                "{'cpus':'6-7,14-15','memory':1},{'cpus':'2-3,10-11','memory':0}]");
    job_destroy(job);
}
END_TEST

START_TEST(a_lopsided_cpuset_is_still_shared_evenly)
{
    struct job *job = job_create(1, 2);
    job_add_nodes(job, 2, 5);
    job->nodes[0]->cpu_count = 12; /* five cores of NUMA node 0, and one of node 1 */
    assert_json(bindings(job, ""),
                "[{'cpus':'0-2,10-12','memory':0},{'cpus':'3-5,13-15','memory':1}]");
    job->nodes[0]->cpu_count = 6; /* --cpus-per-task=3 */
    assert_json(bindings(job, ""), "[{'cpus':'0-1,10','memory':0},{'cpus':'2,11-12'}]");
    job->nodes[0]->cpu_count = 2;
    assert_json(bindings(job, ""), "[{'cpus':'0','memory':0},{'cpus':'10'}]");
    job->nodes[0]->cpu_count = 1;
    assert_json(bindings(job, ""), "[{'cpus':'0','memory':0},{}]");
    job_destroy(job);
}
END_TEST

START_TEST(binding_yields_to_the_user_and_to_launchers)
{
    struct job *job = job_create(1, 2);
    job_add_nodes(job, 4, 1);
    assert_json(bindings(job, "tp=4"), "[{'cpus':'0,2','memory':0},{'cpus':'1,3','memory':1}]");
    assert_json(bindings(job, "bind=none"), "[]");
    job->request.keep_memory = true;
    assert_json(bindings(job, "tp=4"), "[{'cpus':'0,2'},{'cpus':'1,3'}]");
    job->request.keep_cpus = true;
    assert_json(bindings(job, ""), "[]");
    job->request.keep_cpus = false;
    job->hosts[0].tasks = 1;
    assert_json(bindings(job, ""), "[]");
    job_destroy(job);
}
END_TEST

UNIT_SUITE("binding", local_ranks_follow_the_cables_of_any_host, guids_beat_device_names,
           a_missing_rail_keeps_its_place, hcas_on_one_leaf_are_all_used,
           on_ethernet_subnets_are_the_rails, gpus_of_a_cube_mesh_form_a_ring,
           bridged_pairs_stay_together_even_against_the_rails,
           tasks_share_the_cores_near_their_gpus, a_lopsided_cpuset_is_still_shared_evenly,
           binding_yields_to_the_user_and_to_launchers)
