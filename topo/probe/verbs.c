#include "config.h"

#include "topo/probe/probes.h"

#ifdef HAVE_VERBS
#include <endian.h>
#include <netinet/in.h>

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/probe/libibverbs.h"

#define MAX_GIDS 32

/* For a host without sysfs. Both are one bit, whose position indexes these. XDR reads as NDR. */
static uint32_t mbit_of(const struct ibv_port_attr *port)
{
    static const uint32_t lanes[] = {1, 4, 8, 12, 2};
    static const uint32_t lane_mbit[] = {2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000};
    unsigned width = ffs(port->active_width) - 1, speed = ffs(port->active_speed) - 1;
    if (width >= ARRAY_LENGTH(lanes) || speed >= ARRAY_LENGTH(lane_mbit))
        return 0;
    return lanes[width] * lane_mbit[speed];
}

static void read_gids(struct ibv_context *context, int count, struct nic *nic)
{
    for (int index = 0; ibv.query_gid_ex && index < MIN(count, MAX_GIDS); index++) {
        struct ibv_gid_entry entry;
        struct in6_addr address;
        char interface[IF_NAMESIZE];
        if (ibv.query_gid_ex(context, nic->port, index, &entry, 0, sizeof entry) != 0)
            continue;
        if (index == 0)
            nic->guid = be64toh(entry.gid.global.interface_id);
        if (nic->layer == LAYER_INFINIBAND)
            return;
        memcpy(&address, entry.gid.raw, sizeof address);
        bool ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
        if (entry.gid_type != IBV_GID_TYPE_ROCE_V2 ||
            (nic->gid_index >= 0 && !ipv4 && IN6_IS_ADDR_LINKLOCAL(&address)))
            continue;
        nic->gid_index = index;
        if (if_indextoname(entry.ndev_ifindex, interface))
            TEXT_COPY(nic->interface, interface);
        if (ipv4)
            return;
    }
}

/* hwloc lists no device that has no place on the PCI bus, such as Soft-RoCE. */
static struct nic *find_nic(struct draft *draft, const char *name, int port)
{
    for (int i = 0; i < draft->node->nic_count; i++) {
        struct nic *nic = &draft->node->nics[i];
        if (nic->rdma && nic->port == port && strcmp(nic->name, name) == 0)
            return nic;
    }
    struct nic *nic = draft_add_nic(draft, "", -1, NULL);
    TEXT_COPY(nic->name, name);
    nic->rdma = true;
    nic->port = port;
    return nic;
}

static void read_device(struct draft *draft, struct ibv_device *device)
{
    struct ibv_context *context = ibv.open_device(device);
    struct ibv_device_attr attributes;
    if (!context)
        return;
    int ports = ibv.query_device(context, &attributes) == 0 ? attributes.phys_port_cnt : 0;
    for (int number = 1; number <= ports; number++) {
        struct ibv_port_attr port = {0};
        if (ibv.query_port(context, number, (void *)&port) != 0)
            continue;
        struct nic *nic = find_nic(draft, device->name, number);
        nic->state = port.state == IBV_PORT_ACTIVE ? NIC_ACTIVE : NIC_DOWN;
        nic->mbit = verbs_port_mbit(device, number);
        nic->mbit = nic->mbit ? nic->mbit : mbit_of(&port);
        /* EFA says neither, and keeps the layer of its PCI class. */
        if (port.link_layer != IBV_LINK_LAYER_UNSPECIFIED)
            nic->layer =
                port.link_layer == IBV_LINK_LAYER_ETHERNET ? LAYER_ETHERNET : LAYER_INFINIBAND;
        read_gids(context, port.gid_tbl_len, nic);
    }
    ibv.close_device(context);
}

void probe_verbs(struct draft *draft)
{
    verbs_library_load(NULL); /* one that is too old for the transport still lists its ports */
    int count = 0;
    struct ibv_device **devices = ibv.get_device_list ? ibv.get_device_list(&count) : NULL;
    /* With no device at all, the job may bring its own providers in a container. */
    for (int i = 0; count > 0 && i < draft->node->nic_count; i++)
        if (draft->node->nics[i].rdma)
            draft->node->nics[i].state = NIC_DOWN;
    for (int i = 0; devices && i < count; i++)
        read_device(draft, devices[i]);
    if (devices)
        ibv.free_device_list(devices);
}
#else
void probe_verbs(struct draft *draft)
{
    (void)draft; /* hwloc has given each port's state and GUID. */
}
#endif
