#include "topo/node/devices.h"

#include "topo/base/array.h"
#include "topo/base/text.h"

const struct link_matrix link_matrices[2] = {{"NVLinkBandwidth", 25000}, {"XGMIBandwidth", 50000}};

struct gpu *device_add_gpu(struct draft *draft, const struct device *device)
{
    struct gpu *gpu = draft_add_gpu(draft, device->bus_id, device->numa, &device->position);
    gpu->amd = device->vendor == PCI_VENDOR_AMD;
    return gpu;
}

void device_describe_gpu(struct gpu *gpu, struct device_infos infos)
{
    const char *model = infos.get(infos.object, "GPUModel");
    const char *uuid = infos.get(infos.object, "NVIDIAUUID");
    if (*model || !gpu->model[0])
        TEXT_COPY(gpu->model, *model ? model : infos.get(infos.object, "PCIDevice"));
    if (*uuid)
        TEXT_COPY(gpu->uuid, uuid);
}

static struct nic *add_nic(struct draft *draft, const struct device *device, const char *name)
{
    struct nic *nic = draft_add_nic(draft, device->bus_id, device->numa, &device->position);
    TEXT_COPY(nic->name, name);
    if (device->class)
        nic->layer =
            device->class == 0x0207 || device->class == 0x0c06 ? LAYER_INFINIBAND : LAYER_ETHERNET;
    return nic;
}

/* A port's GUID is the low half of its first GID. */
static uint64_t guid_of(const char *gid)
{
    char *at = (char *)gid;
    uint64_t guid = 0, part;
    for (int i = 0; i < 8; i++) {
        if ((i > 0 && !scan_word(&at, ":")) || !scan_hex(&at, &part))
            return 0;
        guid = guid << 16 | (part & 0xffff);
    }
    return guid;
}

int device_add_rdma_ports(struct draft *draft, const struct device *device, const char *name,
                          struct device_infos infos)
{
    int first = draft->node->nic_count;
    for (int port = 1; !draft->overfull; port++) {
        char key[32];
        snprintf(key, sizeof key, "Port%dState", port);
        const char *state = infos.get(infos.object, key);
        if (port > 1 && !*state)
            break;
        struct nic *nic = add_nic(draft, device, name);
        nic->rdma = true;
        nic->port = port;
        nic->state = !*state ? NIC_STATE_UNKNOWN : strcmp(state, "4") == 0 ? NIC_ACTIVE : NIC_DOWN;
        snprintf(key, sizeof key, "Port%dGID0", port);
        nic->guid = guid_of(infos.get(infos.object, key));
    }
    return first;
}

void device_add_rdma_interface(struct draft *draft, int first, const char *name,
                               struct device_infos infos)
{
    long port = MAX(strtol(infos.get(infos.object, "Port"), NULL, 10), 1);
    for (int i = first; i < draft->node->nic_count; i++) {
        struct nic *nic = &draft->node->nics[i];
        if (nic->port == port && nic->bus_id[0] && !nic->interface[0])
            TEXT_COPY(nic->interface, name);
    }
}

void device_add_interface(struct draft *draft, const struct device *device, const char *name)
{
    if (draft->node->nic_count >= NODE_MAX_NICS)
        return;
    struct nic *nic = add_nic(draft, device, name);
    TEXT_COPY(nic->interface, name);
    nic->slingshot = device_is_slingshot(device->vendor, device->model);
}

void device_add_links(struct draft *draft, const struct link_matrix *matrix, int from, int to,
                      uint64_t mbyte)
{
    draft->node->links_known = true;
    if (from < 0 || mbyte == 0)
        return;
    int links = (int)MIN(MAX((mbyte / (matrix->link_mbyte / 2) + 1) / 2, 1), UINT8_MAX);
    if (to == ROW_NVSWITCH)
        draft->switch_links[from] += links;
    else if (to >= 0)
        draft_link(draft, from, to, links);
}
