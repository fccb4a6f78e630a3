/* NCCL's and RCCL's topology XML: a dump, or the outline that a cloud vendor ships. */
#include "topo/base/array.h"
#include "topo/base/cpuset.h"
#include "topo/base/text.h"
#include "topo/base/xml.h"
#include "topo/read/readers.h"

#define NVSWITCH_CLASS 0x0680
#define MAX_HOSTS 1024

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
static int locate(const struct xml *device, struct pci_position *position)
{
    const struct xml *cpu = device->parent;
    *position = (struct pci_position){0};
    for (; xml_is(cpu, "pci"); cpu = cpu->parent)
        pci_position_add_above(position, cpu->order);
    pci_position_add_above(position, cpu->order);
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
    struct pci_position position;
    int numa = locate(device, &position), class = class_of(device, "class");
    /* A sandbox pools its NICs under the address of a host bridge. */
    struct nic *nic = draft_add_nic(draft, class >> 8 == 0x06 ? "" : xml_attribute(device, "busid"),
                                    numa, &position);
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
    struct pci_position position;
    bool is_gpu = gpu || class >> 8 == 0x03 || class >> 8 == 0x12;
    if (is_gpu && draft_find_gpu(draft, xml_attribute(device, "busid")) >= 0) {
        draft_warn(draft, "%d: an earlier GPU has this PCI address too, so this one is left out",
                   device->line);
    } else if (is_gpu) {
        int numa = locate(device, &position);
        draft_add_gpu(draft, xml_attribute(device, "busid"), numa, &position)->amd =
            (gpu && *xml_attribute(gpu, "gcn")) ||
            !strcmp(xml_attribute(device, "vendor"), "0x1002");
    } else if ((nic || class >> 8 == 0x02 || class == 0x0c06) &&
               !(nic && child_called(nic, "net"))) {
        add_nic(draft, device);
    }
}

static void read_link(struct draft *draft, const struct xml *link)
{
    if ((!xml_is(link, "nvlink") && !xml_is(link, "xgmi")) || !xml_is(link->parent, "gpu"))
        return;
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
static void read_unclassified(struct draft *draft, const struct xml *element)
{
    if (!xml_is(element, "pci") || element->child || class_of(element, "class"))
        return;
    struct pci_position position;
    int numa = locate(element, &position);
    draft_add_gpu(draft, xml_attribute(element, "busid"), numa, &position);
    add_nic(draft, element);
    draft->node->unclassified = true;
}

static void read_device(struct draft *draft, const struct xml *element)
{
    if (xml_is(element, "cpu"))
        read_cpu(draft, element);
    else if (xml_is(element, "pci"))
        read_pci(draft, element);
    else if (xml_is(element, "net") && xml_is(element->parent, "nic"))
        read_net(draft, element);
}

static void visit_host(struct draft *draft, const struct xml *root, const char *host,
                       void (*read)(struct draft *draft, const struct xml *element))
{
    for (const struct xml *top = root->child; top; top = top->next)
        if (!strcmp(xml_attribute(top, "host_hash"), host))
            for (const struct xml *at = top; at && !draft->overfull; at = xml_walk(at, top))
                read(draft, at);
}

static struct node *read_host(const struct xml *root, const char *host, const char *name,
                              struct error *error)
{
    struct draft *draft = draft_create();
    if (!draft) {
        error_format(error, "out of memory");
        return NULL;
    }
    visit_host(draft, root, host, read_device);
    visit_host(draft, root, host, read_link);
    if (draft->node->gpu_count + draft->node->nic_count == 0)
        visit_host(draft, root, host, read_unclassified);
    /* NCCL finds by itself what a vendor's file leaves out. */
    draft->node->gpus_unstated = draft->node->gpu_count == 0;
    draft->node->nics_unstated = draft->node->nic_count == 0;
    if (root->next_root)
        draft_warn_of_another(draft, root->next_root);
    return draft_finish(draft, name, error);
}

/* On multi-node NVLink, a dump has every host of the domain, told apart by their hashes. */
static int read_hosts(struct source *source, const struct xml *root, const char *name,
                      struct error *error)
{
    const char *hosts[MAX_HOSTS];
    int count = 0;
    for (const struct xml *cpu = root->child; cpu; cpu = cpu->next) {
        const char *host = xml_attribute(cpu, "host_hash");
        int seen = 0;
        while (seen < count && strcmp(hosts[seen], host) != 0)
            seen++;
        if (seen < count || !xml_is(cpu, "cpu"))
            continue;
        if (count == MAX_HOSTS)
            return error_set(error, "%s:%d: more than the limit of %d hosts", name, cpu->line,
                             MAX_HOSTS);
        hosts[count++] = host;
    }
    for (int i = 0; i < count; i++)
        if (source_add_node(source, read_host(root, hosts[i], name, error), error) < 0)
            return -1;
    return count ? 0 : error_set(error, "%s:%d: this <system> holds no <cpu>", name, root->line);
}

int read_nccl_xml(struct source *source, char *text, const char *name, struct error *error)
{
    struct xml *root = xml_parse(text, "system", name, error);
    int result = root ? read_hosts(source, root, name, error) : -1;
    xml_destroy(root);
    return result;
}
