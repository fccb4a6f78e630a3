#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/probe/nvml.h"
#include "topo/probe/probes.h"

#define MAX_LINKS 64
#define IBM_VENDOR 0x1014

/* Returns the GPU's index in the draft, or -1. A sandbox may hide it from the PCI bus. */
static int add_gpu(struct draft *draft, const struct nvml *nvml, nvml_device device)
{
    struct nvml_pci pci;
    char text[96] = "";
    unsigned minor;
    if (NVML_CALL(nvml, pci, device, &pci) != NVML_OK ||
        NVML_CALL(nvml, uuid, device, text, sizeof text) != NVML_OK)
        return -1;
    if (draft_find_gpu(draft, pci.bus_id) < 0)
        draft_add_gpu(draft, pci.bus_id, -1, NULL);
    int index = draft_find_gpu(draft, pci.bus_id);
    if (index < 0)
        return -1;
    struct gpu *gpu = &draft->node->gpus[index];
    TEXT_COPY(gpu->uuid, text);
    if (NVML_CALL(nvml, name, device, text, sizeof text) == NVML_OK)
        TEXT_COPY(gpu->model, text);
    if (NVML_CALL(nvml, minor_number, device, &minor) == NVML_OK)
        gpu->minor = (int)minor;
    if (gpu->numa < 0)
        gpu->numa = nvml_numa(nvml, device);
    return index;
}

/* From sm_90 on, the older call may not answer, and NCCL goes by the field. */
static int read_link_state(const struct nvml *nvml, nvml_device device, unsigned link, unsigned *up)
{
    struct nvml_field field = {.id = NVML_FIELD_LINK_STATE, .scope = link};
    int major, minor;
    if (NVML_CALL(nvml, capability, device, &major, &minor) != NVML_OK || major < 9 ||
        NVML_CALL(nvml, fields, device, 1, &field) != NVML_OK || field.status == NVML_UNSUPPORTED)
        return NVML_CALL(nvml, link_state, device, link, up);
    *up = field.value.number == 1; /* there are other states than off and on */
    return field.status;
}

static void read_links(struct draft *draft, const struct nvml *nvml, nvml_device device, int index)
{
    int links[NODE_MAX_GPUS] = {0};
    draft->switch_links[index] = 0;
    for (unsigned link = 0, up, kind; link < MAX_LINKS; link++) {
        int status = read_link_state(nvml, device, link, &up);
        if (status == NVML_BAD_ARGUMENT)
            break;
        if (status != NVML_OK || !up)
            continue;
        bool kind_known = NVML_CALL(nvml, link_kind, device, link, &kind) == NVML_OK;
        struct nvml_pci far;
        if (kind_known && kind == NVML_LINK_TO_SWITCH) {
            draft->switch_links[index]++;
        } else if (NVML_CALL(nvml, link_peer, device, link, &far) == NVML_OK) {
            int peer = draft_find_gpu(draft, far.bus_id);
            if (peer >= 0)
                draft_link(draft, index, peer, ++links[peer]);
            else if (!kind_known && (far.device_id & 0xffff) != IBM_VENDOR)
                draft->switch_links[index]++; /* An old driver: neither a GPU nor a POWER CPU. */
        }
    }
}

/* The clique alone says nothing, since unrelated racks share its number; an all-zero cluster UUID
 * means that the NVLinks end in this node. */
static void read_domain(const struct nvml *nvml, nvml_device device, char *text, size_t size)
{
    static const unsigned char none[16];
    struct nvml_fabric fabric = {.version = NVML_FABRIC_VERSION};
    text[0] = '\0';
    if (NVML_CALL(nvml, fabric, device, &fabric) != NVML_OK ||
        fabric.state != NVML_FABRIC_COMPLETED || fabric.status != NVML_OK ||
        memcmp(fabric.cluster_uuid, none, sizeof none) == 0)
        return;
    int length = 0;
    for (int i = 0; i < 16; i++)
        length += snprintf(text + length, size - length, "%s%02x",
                           i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", fabric.cluster_uuid[i]);
    snprintf(text + length, size - length, ".%u", fabric.clique);
}

bool probe_nvidia(struct draft *draft)
{
    const struct nvml *nvml = nvml_open();
    struct node *node = draft->node;
    nvml_device devices[NODE_MAX_GPUS] = {0}, device;
    unsigned count;
    if (!nvml || NVML_CALL(nvml, count, &count) != NVML_OK)
        return false;
    for (int i = 0; i < node->gpu_count; i++)
        node->gpus[i].uuid[0] = '\0';
    for (unsigned i = 0; i < count; i++) {
        int index =
            NVML_CALL(nvml, by_index, i, &device) == NVML_OK ? add_gpu(draft, nvml, device) : -1;
        if (index >= 0)
            devices[index] = device;
    }
    for (int i = 0, seen = 0; i < node->gpu_count; i++) {
        if (!devices[i])
            continue;
        char domain[sizeof node->nvlink_domain];
        read_links(draft, nvml, devices[i], i);
        read_domain(nvml, devices[i], domain, sizeof domain);
        /* A node is in a domain only if all its GPUs are. */
        if (seen++ == 0)
            memcpy(node->nvlink_domain, domain, sizeof domain);
        else if (strcmp(node->nvlink_domain, domain) != 0)
            node->nvlink_domain[0] = '\0';
        node->links_known = true;
    }
    return true;
}
