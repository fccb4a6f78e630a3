#include <stdlib.h>
#include <sys/resource.h>

#include "tests/unit/runtime/verbs/flow.h"

#define HOSTS 4
#define MIB ((size_t)1 << 20)

static void expect_rails(int planned, int rail_count, rail_mask of_host_2)
{
    struct job *job = job_start(HOSTS, planned);
    const struct rank *opened = &job->ranks[0];
    ck_assert_msg(opened->outcome == TRANSPORT_READY, "%s", opened->cause.text);
    ck_assert_int_eq(opened->verbs->base.rail_count, rail_count);
    ck_assert_int_eq(__builtin_popcount(opened->verbs->rails_of[2]), __builtin_popcount(of_host_2));
    ck_assert_int_ge(__builtin_popcount(opened->verbs->rails_of[1]), 2);
    if (planned)
        ck_assert_int_eq(opened->verbs->rails_of[2], of_host_2);
    flows_run_between_all(job, 30, MIB, 1, NULL);
    job_end(job);
}

static void expect_fallback(enum transport_outcome outcome, const char *cause)
{
    struct job *job = job_start(HOSTS, 0);
    ck_assert_int_eq(job->ranks[0].outcome, outcome);
    ck_assert_contains(job->ranks[0].cause.text, cause);
    job_end(job);
}

static void set_policy(void)
{
    setenv("COLL_TOPO_IB_SERVICE_LEVEL", "3", 1);
    setenv("COLL_TOPO_IB_TRAFFIC_CLASS", "106", 1);
}

START_TEST(infiniband_is_addressed_by_lid_at_the_smaller_mtu)
{
    fabric_create(3, 1);
    set_policy();
    adapters[1][0].mtu = IBV_MTU_1024;
    expect_rails(3, 3, 07);
    ck_assert_int_eq(adapters[0][0].last_route.sl, 3);
    ck_assert_int_eq(adapters[0][0].last_route.is_global, 0);
}
END_TEST

START_TEST(roce_uses_its_ipv4_gid_of_version_2_and_the_traffic_class)
{
    fabric_create(2, 1);
    set_policy();
    for (int host = 0; host < HOSTS; host++)
        adapters[host][0].ethernet = adapters[host][1].ethernet = true;
    expect_rails(0, 2, 03);
    ck_assert_int_eq(adapters[0][1].last_route.grh.traffic_class, 106);
}
END_TEST

START_TEST(rails_are_found_by_subnet_and_not_by_name)
{
    fabric_create(2, 1);
    strcpy(adapters[2][0].device.name, "hca7");
    expect_rails(0, 2, 03);
}
END_TEST

START_TEST(a_rail_that_one_host_lacks_is_routed_around)
{
    for (int planned = 0; planned <= 2; planned += 2)
        for (int fault = 0; fault < 3; fault++) {
            fabric_create(2, 1);
            adapters[2][0].absent = fault == 0;
            adapters[2][0].down = fault == 1;
            adapters[2][0].cut = fault == 2;
            expect_rails(planned, 2, 02);
        }
}
END_TEST

START_TEST(the_filter_chooses_devices)
{
    static const char *const filters[] = {"hca[02]", "hca0:1,hca2", "^hca1", "^hca1:1"};
    for (int i = 0; i < 4; i++) {
        fabric_create(3, 1);
        setenv(NICS_VARIABLE, filters[i], 1);
        expect_rails(0, 2, 03);
        expect_rails(3, 3, 05);
        ck_assert_uint_eq(adapters[0][1].bytes_received, 0);
    }
    setenv(NICS_VARIABLE, "eth0", 1);
    expect_fallback(TRANSPORT_ABSENT, "no RDMA device is among the chosen NICs");
}
END_TEST

START_TEST(all_ranks_fall_back_with_one_cause)
{
    fabric_create(1, 1);
    adapters[2][0].down = true;
    expect_fallback(TRANSPORT_UNUSABLE, "rank 2 (n2): port hca0:1 is down");

    fabric_create(1, 1);
    adapters[3][0].absent = true;
    expect_fallback(TRANSPORT_UNUSABLE, "rank 3 (n3): ");

    fabric_create(1, 1);
    adapters[1][0].without_connections = true;
    expect_fallback(TRANSPORT_UNUSABLE,
                    "rank 1 (n1): cannot create a reliable connection on hca0:1");

    fabric_create(1, 1);
    adapters[1][0].device.transport_type = IBV_TRANSPORT_UNSPECIFIED;
    expect_fallback(TRANSPORT_UNUSABLE, "rank 1 (n1): hca0:1 has no reliable connections");

    fabric_create(1, 1);
    fabric_cut(2, 0);
    expect_fallback(TRANSPORT_UNUSABLE,
                    "port hca0:1 is up, but no RDMA gets through to rank 2 (n2)");

    fabric_create(2, 1);
    adapters[0][0].down = adapters[2][1].down = true;
    expect_fallback(TRANSPORT_UNUSABLE, "no RDMA network reaches all hosts");

    fabric_create(1, 1);
    setenv("COLL_TOPO_IB_SERVICE_LEVEL", "16", 1);
    expect_fallback(TRANSPORT_UNUSABLE,
                    "COLL_TOPO_IB_SERVICE_LEVEL is \"16\"; it must be a number");
}
END_TEST

START_TEST(planned_hosts_without_a_common_rail_fall_back)
{
    fabric_create(2, 1);
    adapters[0][0].down = adapters[2][1].down = true;
    struct job *job = job_start(HOSTS, 2);
    ck_assert_int_eq(job->ranks[0].outcome, TRANSPORT_UNUSABLE);
    ck_assert_contains(job->ranks[0].cause.text, "rank 0 (n0): it and rank 2 (n2) share no");
    job_end(job);
}
END_TEST

START_TEST(little_lockable_memory_gives_smaller_buffers_and_then_a_cause)
{
    fabric_create(1, 1);
    adapters[1][0].pin_limit = MIB;
    struct job *job = job_start(2, 0);
    struct flow flows[] = {{.from = 0, .to = 1, .messages = 300, .largest = MIB},
                           {.from = 1, .to = 0, .messages = 300, .largest = MIB}};
    flows_run(job, flows, 2, 1, NULL);
    job_end(job);

    adapters[1][0].pin_limit = MIB / 16;
    ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){MIB / 16, MIB / 16}), 0);
    expect_fallback(TRANSPORT_UNUSABLE,
                    "rank 1 (n1): cannot register memory on hca0:1: the memlock limit is 64 KiB");
}
END_TEST

START_TEST(routable_gids_come_first)
{
    static const struct ibv_gid_entry ascending[] = {
        {.gid.raw = {[10] = 0xff, 0xff, 10, 0, 0, 1}, .gid_type = IBV_GID_TYPE_ROCE_V1},
        {.gid.raw = {0xfe, 0x80, [15] = 1}, .gid_type = IBV_GID_TYPE_ROCE_V2},
        {.gid.raw = {[10] = 0xff, 0xff, 169, 254, 0, 1}, .gid_type = IBV_GID_TYPE_ROCE_V2},
        {.gid.raw = {0xfd, [15] = 1}, .gid_type = IBV_GID_TYPE_ROCE_V2},
        {.gid.raw = {[10] = 0xff, 0xff, 10, 0, 0, 1}, .gid_type = IBV_GID_TYPE_ROCE_V2},
    };
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(gid_merit(&ascending[i]), i);
}
END_TEST

START_TEST(a_last_rail_waits_as_long_as_the_group_would)
{
    ck_assert_int_eq(queue_timeout_within(INT64_C(60000000000)), 20);
    ck_assert_int_eq(queue_timeout_within(0), 22);
}
END_TEST

UNIT_SUITE("verbs set-up", infiniband_is_addressed_by_lid_at_the_smaller_mtu,
           roce_uses_its_ipv4_gid_of_version_2_and_the_traffic_class,
           rails_are_found_by_subnet_and_not_by_name, a_rail_that_one_host_lacks_is_routed_around,
           the_filter_chooses_devices, all_ranks_fall_back_with_one_cause,
           planned_hosts_without_a_common_rail_fall_back,
           little_lockable_memory_gives_smaller_buffers_and_then_a_cause, routable_gids_come_first,
           a_last_rail_waits_as_long_as_the_group_would)
