#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "topo/base/array.h"
#include "topo/probe/probes.h"

static struct node *random_node(uint64_t *seed, int gpus, int nics)
{
    struct draft *draft = draft_create();
    draft->paths_given = true;
    for (int i = 0; i < nics; i++) {
        struct nic *nic = draft_add_nic(draft, "", 0, NULL);
        snprintf(nic->name, sizeof nic->name, "mlx5_%d", i);
        nic->rdma = true;
    }
    for (int i = 0; i < gpus; i++) {
        struct gpu *gpu = draft_add_gpu(draft, "", 0, NULL);
        for (int nic = 0; nic < nics; nic++)
            gpu->nic_path[nic] = unit_random(seed, PATH_SYS + 1);
    }
    return draft_finish(draft, "test", NULL);
}

/* The sum of the paths, or INT_MAX if one NIC has two GPUs more than another. */
static int cost_of(const struct node *node, const int choices[])
{
    int loads[NODE_MAX_NICS] = {0}, cost = 0, least = node->gpu_count / node->nic_count;
    for (int i = 0; i < node->gpu_count; i++) {
        loads[choices[i]]++;
        cost += node->gpus[i].nic_path[choices[i]];
    }
    for (int i = 0; i < node->nic_count; i++)
        if (loads[i] < least || loads[i] > least + 1)
            return INT_MAX;
    return cost;
}

static int paired_cost(const struct node *node)
{
    int choices[NODE_MAX_GPUS];
    for (int i = 0; i < node->gpu_count; i++)
        choices[i] = node->gpus[i].nic;
    return cost_of(node, choices);
}

static int least_cost(const struct node *node)
{
    int choices[NODE_MAX_GPUS + 1] = {0}, least = INT_MAX;
    while (choices[node->gpu_count] == 0) {
        int cost = cost_of(node, choices);
        least = MIN(least, cost);
        for (int i = 0; ++choices[i] == node->nic_count && i < node->gpu_count; i++)
            choices[i] = 0;
    }
    return least;
}

START_TEST(pairing_is_the_nearest_even_one)
{
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        int gpus = 1 + unit_random(&seed, 5), nics = 1 + unit_random(&seed, 6);
        struct node *node = random_node(&seed, gpus, nics);
        ck_assert_int_eq(paired_cost(node), least_cost(node));
        node_destroy(node);
    }
}
END_TEST

START_TEST(the_largest_nodes_pair_evenly)
{
    uint64_t seed = 2;
    static const int nic_counts[] = {1, 63, NODE_MAX_NICS};
    for (size_t i = 0; i < ARRAY_LENGTH(nic_counts); i++) {
        struct node *node = random_node(&seed, NODE_MAX_GPUS, nic_counts[i]);
        ck_assert_int_lt(paired_cost(node), INT_MAX);
        node_destroy(node);
    }
}
END_TEST

START_TEST(a_filter_takes_device_or_interface_names)
{
    uint64_t seed = 3;
    struct node *node = random_node(&seed, 2, 3);
    strcpy(node->nics[0].interface, "ib0");
    strcpy(node->nics[1].interface, "ib1");
    node_filter_nics(node, "ib0,mlx5_1");
    ck_assert(!node->nics[0].excluded && !node->nics[1].excluded && node->nics[2].excluded);
    node_filter_nics(node, "^ib0");
    ck_assert(node->gpus[0].nic == 1 && node->gpus[1].nic == 1);
    node_filter_nics(node, "^mlx5_*");
    ck_assert_int_eq(node->gpus[0].nic, -1);
    node_destroy(node);
}
END_TEST

START_TEST(xgmi_hives_are_domains)
{
    static const char *const hives[] = {"77", "88", "77", "0", "0"};
    char folder[] = "/tmp/coll-topo-XXXXXX", paths[ARRAY_LENGTH(hives)][3][128];
    ck_assert_ptr_nonnull(mkdtemp(folder));
    struct draft *draft = draft_create();
    for (size_t i = 0; i < ARRAY_LENGTH(hives); i++) {
        snprintf(paths[i][0], 128, "%s/0000:0%zu:00.0", folder, i);
        snprintf(paths[i][1], 128, "%.64s/xgmi_hive_info", paths[i][0]);
        snprintf(paths[i][2], 128, "%.100s/xgmi_hive_id", paths[i][1]);
        ck_assert(mkdir(paths[i][0], 0700) == 0 && mkdir(paths[i][1], 0700) == 0);
        FILE *out = fopen(paths[i][2], "w");
        fprintf(out, "%s\n", hives[i]);
        fclose(out);
        draft_add_gpu(draft, basename(paths[i][0]), 0, NULL)->amd = true;
    }
    probe_amd(draft, folder);
    for (size_t i = 0; i < ARRAY_LENGTH(hives); i++)
        for (int depth = 2; depth >= 0; depth--)
            remove(paths[i][depth]);
    rmdir(folder);
    struct node *node = draft_finish(draft, "test", NULL);
    ck_assert_int_eq(node->domain_count, 4);
    ck_assert_int_eq(node->gpus[2].domain, node->gpus[0].domain);
    node_destroy(node);
}
END_TEST

UNIT_SUITE("node", pairing_is_the_nearest_even_one, the_largest_nodes_pair_evenly,
           a_filter_takes_device_or_interface_names, xgmi_hives_are_domains)
