#include <stdio.h>

#include "tests/unit/unit.h"
#include "topo/fabric/build.h"

#define HDR ((struct link_rate){200000, 4})

/* Hosts n0 to n7 on two rails: two a leaf group, and two groups a pod. n7's adapters have their
 * factory description. The port of host h on rail r has the GUID 100 + 2 h + r. */
static struct fabric *two_pods(void)
{
    struct builder *builder = builder_create(true);
    int core = builder_switch(builder, 1, "core");
    for (int i = 0; i < 16; i++) {
        int host = i / 2, rail = i % 2, group = host / 2, pod = group / 2;
        int leaf = builder_switch(builder, 10 + 2 * group + rail, "leaf");
        int spine = builder_switch(builder, 20 + 2 * pod + rail, "spine");
        char name[32];
        snprintf(name, sizeof name, "n%d mlx5_%d", host, rail);
        builder_adapter(builder, host == 7 ? "MT4123 ConnectX6 Mellanox Technologies" : name,
                        (struct fabric_port){.guid = 100 + i,
                                             .number = 1,
                                             .leaf = leaf,
                                             .leaf_port = 1 + host % 2,
                                             .rate = HDR});
        builder_link(builder, (struct fabric_link){{leaf, spine}, {9, 1 + group % 2}, .rate = HDR});
        builder_link(builder,
                     (struct fabric_link){{spine, core}, {9, 1 + 2 * pod + rail}, .rate = HDR});
    }
    return builder_finish(builder, NULL);
}

START_TEST(tiers_count_the_switches_above_the_leaf)
{
    struct fabric *fabric = two_pods();
    static const int from_first[] = {0, 0, 1, 1, 2, 2, 2};
    ck_assert_int_eq(fabric->host_count, 7);
    for (int host = 0; host < 7; host++)
        ck_assert_int_eq(
            fabric_group_tiers(fabric, fabric->hosts[0].group, fabric->hosts[host].group),
            from_first[host]);
    ck_assert_int_eq(fabric_group_tiers(fabric, 0, -1), 3);
    fabric_destroy(fabric);
}
END_TEST

START_TEST(capacities_are_per_rail)
{
    struct fabric *fabric = two_pods();
    ck_assert_double_eq(fabric->groups[0].oversubscription, 2);
    ck_assert_double_eq(fabric_uplink_mbit(fabric, 0, 3), 200000);
    ck_assert_double_eq(fabric_uplink_mbit(fabric, 1, 1), 200000);
    ck_assert_double_eq(fabric_bisection_mbit(fabric), 400000);
    fabric_destroy(fabric);
}
END_TEST

START_TEST(guids_place_a_host_without_a_name)
{
    struct fabric *fabric = two_pods();
    ck_assert_int_eq(fabric_group_of_guids(fabric, (uint64_t[]){999, 114, 115}, 3), 3);
    ck_assert_int_eq(fabric_group_of_guids(fabric, (uint64_t[]){999}, 1), -1);
    ck_assert_int_eq(fabric->ports[fabric_find_port(fabric, 115)].rail, 1);
    ck_assert_uint_eq(fabric->ports[fabric_port_on_rail(fabric, 2, 1)].guid, 105);
    fabric_destroy(fabric);
}
END_TEST

START_TEST(hosts_are_found_under_other_spellings)
{
    struct fabric *fabric =
        fabric_parse("SwitchName=s Nodes=a.x.org,b,c.x.org,c.y.org", "test", NULL);
    ck_assert_int_eq(fabric_find_host(fabric, "A"), 0);
    ck_assert_int_eq(fabric_find_host(fabric, "b.x.org"), 1);
    ck_assert_int_eq(fabric_find_host(fabric, "a.y.org"), -1);
    ck_assert_int_eq(fabric_find_host(fabric, "c"), -1);
    fabric_destroy(fabric);
}
END_TEST

START_TEST(slurm_without_a_topology_is_no_error)
{
    struct fabric *fabric =
        fabric_parse("scontrol: error: No topology information available\n", "test", NULL);
    ck_assert_int_eq(fabric->host_count, 0);
    fabric_destroy(fabric);
}
END_TEST

UNIT_SUITE("fabric", tiers_count_the_switches_above_the_leaf, capacities_are_per_rail,
           guids_place_a_host_without_a_name, hosts_are_found_under_other_spellings,
           slurm_without_a_topology_is_no_error)
