/* NCCL's and RCCL's topology XML: a dump, or the outline that a cloud vendor ships. */
#include "topo/base/array.h"
#include "topo/read/readers.h"
#include "topo/util/cpuset.h"
#include "topo/util/text.h"
#include "topo/util/xml.h"

#define NVSWITCH_CLASS 0x0680

/* The class without its programming interface, or 0. */
static int class_of(const struct xml *element, const char *attribute)
{
    char *text = (char *)xml_attribute(element, attribute);
    uint64_t class;
    return scan_hex(&text, &class) ? (int)(class >> 8 & 0xffff) : 0;
}

static const struct xml *child_called(const struct xml *element, const char *name)
{
    const struct xml *at = element->child;
    while (at && !xml_is(at, name))
        at = at->next;
    return at;
}

/* Finds the bridges above a device, with its <cpu> as the host bridge. Returns its NUMA node. */
static int locate(const struct xml *device, struct pci_spot *spot)
{
    const struct xml *cpu = device->parent;
    *spot = (struct pci_spot){0};
    for (; xml_is(cpu, "pci"); cpu = cpu->parent)
        pci_spot_add_above(spot, cpu->order);
    pci_spot_add_above(spot, cpu->order);
    return xml_number(cpu, "numaid", NODE_MAX_NUMA - 1);
}

static void read_cpu(struct draft *draft, const struct xml *cpu)
{
    int numa = xml_number(cpu, "numaid", NODE_MAX_NUMA - 1);
    hwloc_bitmap_t cpus = cpuset_from_mask(xml_attribute(cpu, "affinity"), NODE_MAX_CPUS);
    draft_add_numa(draft, numa);
    if (cpus)
        draft_add_cpus(draft, cpus, numa);
    hwloc_bitmap_free(cpus);
}

static struct nic *add_nic(struct draft *draft, const struct xml *device)
{
    struct pci_spot spot;
    int numa = locate(device, &spot), class = class_of(device, "class");
    /* A sandbox pools its NICs under the address of a host bridge. */
    struct nic *nic =
        draft_add_nic(draft, class >> 8 == 0x06 ? "" : xml_attribute(device, "busid"), numa, &spot);
    memcpy(nic->name, nic->bus_id, sizeof nic->bus_id);
    nic->rdma = class == 0x0207 || class == 0x0c06;
    nic->layer = nic->rdma ? LAYER_INFINIBAND : class == 0x0200 ? LAYER_ETHERNET : LAYER_UNKNOWN;
    return nic;
}

/* "port" and "guid" are NCCL's own numbering of a card's functions, not what verbs would say. */
static void read_net(struct draft *draft, const struct xml *net)
{
    const struct xml *card = xml_is(net->parent->parent, "pci") ? net->parent->parent : net->parent;
    struct nic *nic = add_nic(draft, card);
    TEXT_COPY(nic->name, xml_attribute(net, "name"));
    nic->mbit = MAX(xml_number(net, "speed", INT32_MAX), 0);
    nic->rdma = xml_number(net, "gdr", 1) == 1 ||
                nic_filter_admits("mlx*,rdmap*,bnxt_re*,ionic*,irdma*,hfi*,roce*", nic->name);
    for (const struct nic *other = draft->node->nics; !draft->overfull && other < nic; other++)
        nic->port += strcmp(other->name, nic->name) == 0;
}

static void read_pci(struct draft *draft, const struct xml *device)
{
    const struct xml *gpu = child_called(device, "gpu"), *nic = child_called(device, "nic");
    int class = class_of(device, "class");
    struct pci_spot spot;
    if (gpu || class >> 8 == 0x03 || class >> 8 == 0x12) {
        int numa = locate(device, &spot);
        draft_add_gpu(draft, xml_attribute(device, "busid"), numa, &spot)->amd =
            (gpu && *xml_attribute(gpu, "gcn")) ||
            !strcmp(xml_attribute(device, "vendor"), "0x1002");
    } else if ((nic || class >> 8 == 0x02 || class == 0x0c06) &&
               !(nic && child_called(nic, "net"))) {
        add_nic(draft, device);
    }
}

static void read_link(struct draft *draft, const struct xml *link)
{
    int from = draft_find_gpu(draft, xml_attribute(link->parent->parent, "busid"));
    int to = draft_find_gpu(draft, xml_attribute(link, "target"));
    int count = MAX(xml_number(link, "count", UINT8_MAX), 0);
    draft->node->links_known = true;
    if (from >= 0 && class_of(link, "tclass") == NVSWITCH_CLASS)
        draft->switch_links[from] += count;
    else if (from >= 0 && to >= 0)
        draft_link(draft, from, to, count);
}

/* Without classes, any device may be either; only a live node can tell. */
static void read_unclassified(struct draft *draft, const struct xml *root)
{
    for (const struct xml *at = root->child; at; at = xml_walk(at, root)) {
        if (!xml_is(at, "pci") || at->child || class_of(at, "class"))
            continue;
        struct pci_spot spot;
        int numa = locate(at, &spot);
        draft_add_gpu(draft, xml_attribute(at, "busid"), numa, &spot);
        add_nic(draft, at);
        draft->node->unclassified = true;
    }
}

int read_nccl_xml(struct draft *draft, char *text, const char *name, struct error *error)
{
    struct xml *root = xml_parse(text, "system", name, error);
    if (!root)
        return -1;
    for (const struct xml *at = root->child; at; at = xml_walk(at, root)) {
        if (xml_is(at, "cpu"))
            read_cpu(draft, at);
        else if (xml_is(at, "pci"))
            read_pci(draft, at);
        else if (xml_is(at, "net") && xml_is(at->parent, "nic"))
            read_net(draft, at);
    }
    for (const struct xml *at = root->child; at; at = xml_walk(at, root))
        if ((xml_is(at, "nvlink") || xml_is(at, "xgmi")) && xml_is(at->parent, "gpu"))
            read_link(draft, at);
    if (draft->node->gpu_count + draft->node->nic_count == 0)
        read_unclassified(draft, root);
    int result = child_called(root, "cpu")
                     ? 0
                     : error_set(error, "%s:%d: this <system> holds no <cpu>", name, root->line);
    xml_destroy(root);
    return result;
}
