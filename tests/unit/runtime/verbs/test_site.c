/* What the transport takes from the site's settings and the node's sysfs. */
#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/runtime/verbs/job.h"
#include "topo/base/array.h"

static char root[] = "/tmp/coll-topo-sysfs-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

struct name {
    char text[256];
};

/* The path below the root, with its folders made. */
PRINTF_LIKE(1, 2) static struct name below(const char *format, ...)
{
    struct name name;
    va_list arguments;
    if (strstr(root, "XXXXXX"))
        ck_assert(mkdtemp(root) && atexit(remove_root) == 0);
    int length = snprintf(name.text, sizeof name.text, "%s/", root);
    va_start(arguments, format);
    vsnprintf(name.text + length, sizeof name.text - length, format, arguments);
    va_end(arguments);
    for (char *slash = name.text + length; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(name.text, 0700);
    }
    return name;
}

static void put(struct name name, const char *text)
{
    FILE *file = fopen(name.text, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* On both hosts, under a PCI switch of this number. */
static void plug_in_port(int rail, int bridge, const char *rate)
{
    struct name place =
        below("devices/pci0000:%02x/root/switch%d/nic/infiniband/hca%d/", bridge / 4, bridge, rail);
    struct name link = below("class/infiniband/hca%d", rail);
    ck_assert_int_eq(symlink(place.text, link.text), 0);
    put(below("class/infiniband/hca%d/ports/1/rate", rail), rate);
    for (int host = 0; host < 2; host++) {
        memcpy(adapters[host][rail].device.ibdev_path, link.text, sizeof link.text);
        adapters[host][rail].one_subnet = true;
    }
}

static void plug_in_gpu(int gpu, int bridge)
{
    struct name place = below("devices/pci0000:%02x/root/switch%d/gpu/", bridge / 4, bridge);
    ck_assert_int_eq(symlink(place.text, below("bus/pci/devices/gpu%d", gpu).text), 0);
    put(below("bus/pci/devices/gpu%d/class", gpu), "0x030200\n");
    put(below("bus/pci/devices/gpu%d/vendor", gpu), "0x10de\n");
}

/* The numbers of the devices that are rails. */
static const char *chosen_ports(void)
{
    static char digits[MAX_RAILS + 1];
    struct job *job = job_start(2, 0);
    const struct verbs *verbs = job->ranks[0].verbs;
    ck_assert_msg(verbs, "%s", job->ranks[0].cause.text);
    memset(digits, 0, sizeof digits);
    for (int rail = 0; rail < verbs->base.rail_count; rail++)
        digits[rail] = verbs->device_names[rail][3];
    job_end(job);
    return digits;
}

START_TEST(storage_ports_are_no_rails)
{
    fabric_create(10, 1);
    for (int rail = 0; rail < 10; rail++)
        plug_in_port(rail, rail < 8 ? rail : 4 * (rail - 6), "400 Gb/sec (4X NDR)\n");
    ck_assert_str_eq(chosen_ports(), "0123456789");
    for (int gpu = 0; gpu < 8; gpu++)
        plug_in_gpu(gpu, gpu);
    ck_assert_str_eq(chosen_ports(), "01234567");

    setenv(NICS_VARIABLE, "^hca3", 1);
    ck_assert_str_eq(chosen_ports(), "0124567");
    setenv(NICS_VARIABLE, "hca8", 1);
    ck_assert_str_eq(chosen_ports(), "8");
    unsetenv(NICS_VARIABLE);

    plug_in_gpu(8, 40); /* with no port near it, distance tells nothing */
    ck_assert_str_eq(chosen_ports(), "0123456789");
}
END_TEST

START_TEST(nccls_list_of_ports_is_followed)
{
    static const char *const cases[][2] = {{"=hca1:1,hca2:1", "12"}, {"^hca0,hca3:1", "12"},
                                           {"hca", "0123"},          {"=hca,hca2", "2"},
                                           {"hca1:2,hca3", "3"},     {"mlx5", "0123"}};
    fabric_create(4, 1);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        setenv("NCCL_IB_HCA", cases[i][0], 1);
        ck_assert_str_eq(chosen_ports(), cases[i][1]);
    }
    setenv("NCCL_IB_HCA", "hca0", 1);
    setenv(NICS_VARIABLE, "hca2", 1);
    ck_assert_str_eq(chosen_ports(), "2");
}
END_TEST

START_TEST(xdr_is_800_gigabits)
{
    fabric_create(1, 1);
    plug_in_port(0, 0, "800 Gb/sec (4X XDR)\n");
    ck_assert_uint_eq(verbs_port_mbit(&adapters[0][0].device, 1), 800000);
    put(below("class/infiniband/hca0/ports/1/rate"), "2.5 Gb/sec (1X SDR)\n");
    ck_assert_uint_eq(verbs_port_mbit(&adapters[0][0].device, 1), 2500);
}
END_TEST

/* As the device is told. */
static const struct adapter *connected(void)
{
    chosen_ports();
    return &adapters[0][0];
}

START_TEST(roce_takes_the_first_traffic_class_that_is_set)
{
    fabric_create(1, 1);
    plug_in_port(0, 0, "");
    adapters[0][0].ethernet = adapters[1][0].ethernet = true;
    setenv("HOME", root, 1);
    ck_assert_int_eq(connected()->last_route.grh.traffic_class, 106);
    put(below("class/infiniband/hca0/tc/1/traffic_class"), "Global tclass=162\n");
    ck_assert_int_eq(connected()->last_route.grh.traffic_class, 162);
    put(below("ucx.conf"), "UCX_IB_TRAFFIC_CLASS = 8\n");
    ck_assert_int_eq(connected()->last_route.grh.traffic_class, 8);
    setenv("UCX_IB_TRAFFIC_CLASS", "auto", 1);
    ck_assert_int_eq(connected()->last_route.grh.traffic_class, 162);
    put(below(".nccl.conf"), "#NCCL_IB_TC=1\nNCCL_IB_TCP=2\nNCCL_IB_TC=41\r\n");
    ck_assert_int_eq(connected()->last_route.grh.traffic_class, 41);
    setenv("NCCL_IB_TC", "136", 1);
    ck_assert_int_eq(connected()->last_route.grh.traffic_class, 136);
    setenv("COLL_TOPO_IB_TRAFFIC_CLASS", "0", 1);
    ck_assert_int_eq(connected()->last_route.grh.traffic_class, 0);
}
END_TEST

START_TEST(infiniband_takes_a_service_level_with_adaptive_routing)
{
    fabric_create(1, 1);
    ck_assert_int_eq(connected()->last_route.sl, 0);
    adapters[0][0].adaptive_levels = 0x14;
    ck_assert_int_eq(connected()->last_route.sl, 2);
    setenv("UCX_IB_SL", "5", 1);
    ck_assert_int_eq(connected()->last_route.sl, 5);
    setenv("NCCL_IB_SL", "0", 1);
    ck_assert_int_eq(connected()->last_route.sl, 0);
}
END_TEST

START_TEST(the_partition_is_the_first_with_full_membership)
{
    fabric_create(1, 1);
    for (int host = 0; host < 2; host++)
        memcpy(adapters[host][0].pkeys, (uint16_t[]){0x7fff, 0x8000, 0x8012, 0x8034}, 8);
    ck_assert_int_eq(connected()->last_pkey_index, 2);
    setenv("UCX_IB_PKEY", "0x34", 1);
    ck_assert_int_eq(connected()->last_pkey_index, 3);
    setenv("NCCL_IB_PKEY", "0", 1);
    ck_assert_int_eq(connected()->last_pkey_index, 0);
    setenv("COLL_TOPO_IB_PKEY", "0x8012", 1);
    ck_assert_int_eq(connected()->last_pkey_index, 2);

    setenv("COLL_TOPO_IB_PKEY", "0x56", 1);
    struct job *job = job_start(2, 0);
    ck_assert_contains(job->ranks[0].cause.text, "port hca0:1 is no member of partition 0x56");
    job_end(job);
}
END_TEST

START_TEST(the_timeout_and_the_gid_follow_nccl)
{
    struct site site;
    struct error error;
    struct rdma_port port;
    fabric_create(1, 1);
    adapters[0][0].ethernet = true;
    setenv("NCCL_IB_TIMEOUT", "22", 1);
    setenv("NCCL_IB_GID_INDEX", "1", 1);
    ck_assert_int_eq(site_read(&site, &error), 0);
    ck_assert_int_eq(site.timeout, 22);
    ck_assert_int_eq(rdma_port_open(&port, &adapters[0][0].device, 1,
                                    &(struct port_request){"", "", &site}, &error),
                     PORT_OPEN);
    ck_assert_int_eq(port.gid_index, 1);
    rdma_port_close(&port);

    setenv("COLL_TOPO_IB_MEMORY", "cache", 1);
    ck_assert_int_eq(site_read(&site, &error), -1);
    ck_assert_contains(error.text, "it must be auto, pin or copy");
}
END_TEST

UNIT_SUITE("verbs site", storage_ports_are_no_rails, nccls_list_of_ports_is_followed,
           xdr_is_800_gigabits, roce_takes_the_first_traffic_class_that_is_set,
           infiniband_takes_a_service_level_with_adaptive_routing,
           the_partition_is_the_first_with_full_membership, the_timeout_and_the_gid_follow_nccl)
