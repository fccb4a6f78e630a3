#include "topo/base/netif.h"

#include <stdio.h>

#include "tests/unit/unit.h"

#define HOSTS 4

static struct netif_list lists[HOSTS];
static int8_t rails[HOSTS][MAX_RAILS];

static struct netif *add(int host, const char *name, int subnet, int last, uint32_t mbit)
{
    struct netif *netif = &lists[host].items[lists[host].count++];
    *netif = (struct netif){
        .address = 10U << 24 | subnet << 8 | last, .prefix = 24, .mbit = mbit, .chosen = 1};
    snprintf(netif->name, sizeof netif->name, "%s", name);
    return netif;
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

UNIT_SUITE("netif", filters_include_or_exclude, rails_follow_subnets_not_names,
           the_management_network_serves_if_it_is_the_fastest, routed_fabrics_pair_by_name,
           rails_may_share_a_subnet_or_be_missing, a_host_with_a_slow_link_does_not_demote_the_rail)
