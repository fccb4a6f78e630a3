#include "topo/base/netif.h"

#include <stdio.h>

#include "tests/unit/unit.h"

#define HOSTS 4

static struct netif_list lists[HOSTS];
static int16_t rails[HOSTS][MAX_RAILS];

static struct netif *add(int host, const char *name, int subnet, int last, uint32_t mbit)
{
    struct netif *netif = netif_list_add(&lists[host]);
    *netif = (struct netif){.address.s6_addr = {[10] = 0xff, 0xff, 10, 0, subnet, last},
                            .prefix = 24,
                            .mbit = mbit,
                            .chosen = 1};
    snprintf(netif->name, sizeof netif->name, "%s", name);
    return netif;
}

static void add_ipv6(int host, const char *name, int subnet, uint32_t mbit)
{
    struct netif *netif = add(host, name, 0, 0, mbit);
    netif->address = (struct in6_addr){.s6_addr = {0xfd, [7] = subnet, [15] = host + 1}};
    netif->prefix = 64;
}

/* The names of a host's interfaces, in rail order. */
static const char *rails_of(int host)
{
    static char text[256];
    const struct netif_list *hosts[HOSTS] = {&lists[0], &lists[1], &lists[2], &lists[3]};
    int count = netif_find_rails(hosts, HOSTS, rails), length = 0;
    text[0] = '\0';
    for (int rail = 0; rail < count; rail++)
        length += snprintf(text + length, sizeof text - length, "%s ",
                           rails[host][rail] < 0 ? "-" : lists[host].items[rails[host][rail]].name);
    return text;
}

START_TEST(filters_include_or_exclude)
{
    ck_assert(nic_filter_admits(NULL, "eth0") && nic_filter_admits("", "eth0"));
    ck_assert(nic_filter_admits("ib*, eth0", "eth0") && !nic_filter_admits("mlx5_1", "mlx5_10"));
    ck_assert(!nic_filter_admits("^ib*,eth0", "eth0") && nic_filter_admits("^ib*,^eth0", "eth1"));
}
END_TEST

START_TEST(rails_follow_subnets_not_names)
{
    for (int host = 0; host < HOSTS; host++) {
        add(host, "eth0", 0, host + 1, 100)->management = 1;
        add(host, "eth1", host == 2 ? 2 : 1, host + 1, 100);
        add(host, "eth2", host == 2 ? 1 : 2, host + 1, 100);
        add(host, "bridge", 3, 1, 100);
        add(host, "slow", 4, host + 1, 10);
    }
    ck_assert_str_eq(rails_of(0), "eth1 eth2 ");
    ck_assert_str_eq(rails_of(2), "eth2 eth1 ");
}
END_TEST

START_TEST(the_management_network_serves_if_it_is_the_fastest)
{
    for (int host = 0; host < HOSTS; host++) {
        add(host, "bond0", 0, host + 1, 100000)->management = 1;
        add(host, "eno1", 1, host + 1, 1000);
    }
    ck_assert_str_eq(rails_of(1), "bond0 ");
}
END_TEST

START_TEST(a_shared_storage_subnet_does_not_displace_routed_rails)
{
    for (int host = 0; host < HOSTS; host++) {
        add(host, "store", 1, host + 1, 400000);
        for (int rail = 0; rail < 8; rail++)
            add(host, (char[]){'r', '0' + rail, 0}, 10 + rail, 2 * host, 400000)->prefix = 31;
    }
    ck_assert_str_eq(rails_of(2), "r0 r1 r2 r3 r4 r5 r6 r7 ");
}
END_TEST

START_TEST(routed_fabrics_pair_by_name)
{
    for (int host = 0; host < HOSTS; host++) {
        add(host, "eth0", 0, host + 1, 100)->management = 1;
        add(host, "rdma0", 10 + host, 1, 400);
        add(host, "rdma1", 20 + host, 1, 400);
    }
    ck_assert_str_eq(rails_of(3), "rdma0 rdma1 ");
}
END_TEST

START_TEST(rails_may_share_a_subnet_or_be_missing)
{
    for (int host = 0; host < HOSTS; host++) {
        add(host, "ib0", 1, host + 1, 100);
        if (host != 0)
            add(host, "ib1", 1, host + 101, 100);
    }
    ck_assert_str_eq(rails_of(0), "ib0 - ");
    ck_assert_str_eq(rails_of(1), "ib0 ib1 ");
}
END_TEST

START_TEST(a_host_with_a_slow_link_does_not_demote_the_rail)
{
    for (int host = 0; host < HOSTS; host++) {
        add(host, "eth1", 1, host + 1, host == 0 ? 25 : 100);
        add(host, "eth2", 2, host + 1, 100);
    }
    ck_assert_str_eq(rails_of(1), "eth1 eth2 ");
}
END_TEST

START_TEST(an_interface_with_both_families_is_one_rail)
{
    for (int host = 0; host < HOSTS; host++) {
        add_ipv6(host, "eth1", 1, 100);
        add(host, "eth1", 1, host + 1, 100);
        add_ipv6(host, "eth2", 2, 100);
        add(host, "slow", 3, host + 1, 10);
    }
    ck_assert_str_eq(rails_of(1), "eth1 eth2 ");
    ck_assert_str_eq(address_format(&lists[1].items[rails[1][0]].address).text, "10.0.1.2");
    ck_assert_str_eq(address_format(&lists[1].items[rails[1][1]].address).text, "fd00:0:0:2::2");
}
END_TEST

START_TEST(a_rail_may_come_after_any_number_of_interfaces)
{
    for (int host = 0; host < HOSTS; host++) {
        for (int i = 0; i < 200; i++)
            add(host, "vf", i, host + 1, i % 2 ? 10 : 400)->chosen = i % 2;
        add(host, "eth1", 250, host + 1, 100);
    }
    ck_assert_str_eq(rails_of(0), "eth1 ");
}
END_TEST

UNIT_SUITE("netif", an_interface_with_both_families_is_one_rail,
           a_rail_may_come_after_any_number_of_interfaces, filters_include_or_exclude,
           rails_follow_subnets_not_names, the_management_network_serves_if_it_is_the_fastest,
           routed_fabrics_pair_by_name, a_shared_storage_subnet_does_not_displace_routed_rails,
           rails_may_share_a_subnet_or_be_missing, a_host_with_a_slow_link_does_not_demote_the_rail)
