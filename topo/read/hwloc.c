/* hwloc's XML, versions 1 to 3. libhwloc's own loader refuses versions newer than itself and
 * asserts on damaged files, so it is not given files that people bring. */
#include "topo/base/array.h"
#include "topo/read/readers.h"
#include "topo/util/text.h"
#include "topo/util/xml.h"

#define NEWEST_VERSION 3
#define MAX_MATRIX 256
#define NVLINK_MBYTE 25000 /* of one link, as hwloc rates it */
#define XGMI_MBYTE 50000

/* What a row of a bandwidth matrix stands for, if not a GPU. */
enum {
    OTHER = -1,
    NVSWITCH = -2
};

struct reader {
    struct draft *draft;
    const struct xml *root;
    int version;
    struct bits allowed_cpus;
    int16_t cpu_numa[BITS_SIZE];
    const struct xml *gpu_objects[NODE_MAX_GPUS];
};

static bool is_type(const struct xml *element, const char *type)
{
    return xml_is(element, "object") && !strcasecmp(xml_attribute(element, "type"), type);
}

static const char *info(const struct xml *object, const char *name)
{
    for (const struct xml *at = object->child; at; at = at->next)
        if (xml_is(at, "info") && !strcasecmp(xml_attribute(at, "name"), name))
            return xml_attribute(at, "value");
    return "";
}

static void read_numa(struct reader *reader, const struct xml *object)
{
    int id = xml_number(object, "os_index", NODE_MAX_NUMA - 1);
    struct bits cpus;
    if (id < 0 || bits_has(&reader->draft->numa_seen, id))
        return;
    draft_add_numa(reader->draft, id);
    /* Memory-only nodes (HBM, CXL, a GPU's) share their CPUs with an earlier, ordinary one. */
    if (bits_parse_mask(&cpus, xml_attribute(object, "cpuset")))
        for (int cpu = bits_next(&cpus, -1); cpu >= 0; cpu = bits_next(&cpus, cpu))
            if (reader->cpu_numa[cpu] < 0 || id < reader->cpu_numa[cpu])
                reader->cpu_numa[cpu] = (int16_t)id;
}

static void read_cpus(struct reader *reader)
{
    const struct xml *last_core = NULL;
    int core = -1;
    for (const struct xml *at = reader->root; at; at = xml_walk(at, reader->root)) {
        int id = is_type(at, "PU") ? xml_number(at, "os_index", NODE_MAX_CPUS - 1) : -1;
        if (!bits_has(&reader->allowed_cpus, id))
            continue;
        const struct xml *owner = is_type(at->parent, "Core") ? at->parent : at;
        core += owner != last_core;
        last_core = owner;
        draft_add_cpu(reader->draft, (struct cpu){id, core, reader->cpu_numa[id]});
    }
}

/* Finds the bridges above a device, and returns its NUMA node. */
static int locate(const struct reader *reader, const struct xml *device, struct pci_spot *spot)
{
    const struct xml *above = device->parent;
    int depth = 0;
    for (; is_type(above, "Bridge") || is_type(above, "PCIDev"); above = above->parent)
        depth++;
    *spot = (struct pci_spot){.depth = MIN(depth, PCI_MAX_DEPTH)};
    for (const struct xml *at = device->parent; at != above; at = at->parent)
        if (--depth < PCI_MAX_DEPTH)
            spot->bridges[depth] = at->order;
    const struct node *node = reader->draft->node;
    struct bits numa;
    if (node->numa_count == 1)
        return node->numa_ids[0];
    if (is_type(above, "Machine") || !bits_parse_mask(&numa, xml_attribute(above, "nodeset")))
        return -1;
    return bits_next(&numa, -1) < NODE_MAX_NUMA ? bits_next(&numa, -1) : -1;
}

/* From "0302 [10de:20b0] [10de:134f] a1". */
static bool read_pci_type(const struct xml *device, uint64_t *class, uint64_t *vendor)
{
    char *at = (char *)xml_attribute(device, "pci_type");
    return scan_hex(&at, class) && scan_word(&at, "[") && scan_hex(&at, vendor);
}

static void read_gpu(struct reader *reader, const struct xml *device, bool amd)
{
    struct pci_spot spot;
    int numa = locate(reader, device, &spot), index = reader->draft->node->gpu_count;
    struct gpu *gpu = draft_add_gpu(reader->draft, xml_attribute(device, "pci_busid"), numa, &spot);
    if (index < NODE_MAX_GPUS)
        reader->gpu_objects[index] = device;
    gpu->amd = amd;
    TEXT_COPY(gpu->model, info(device, "PCIDevice"));
    for (const struct xml *at = device->child; at; at = at->next) {
        if (*info(at, "GPUModel"))
            TEXT_COPY(gpu->model, info(at, "GPUModel"));
        if (*info(at, "NVIDIAUUID"))
            TEXT_COPY(gpu->uuid, info(at, "NVIDIAUUID"));
    }
}

/* Version 3 turned the kinds of OS device into bits. */
static bool is_rdma_device(const struct reader *reader, const struct xml *element)
{
    int kind = is_type(element, "OSDev") ? xml_number(element, "osdev_type", 1 << 16) : -1;
    return reader->version < 3 ? kind == 3 : kind > 0 && kind & 32;
}

static bool is_interface(const struct reader *reader, const struct xml *element)
{
    int kind = is_type(element, "OSDev") ? xml_number(element, "osdev_type", 1 << 16) : -1;
    return reader->version < 3 ? kind == 2 : kind > 0 && (kind & 48) == 16;
}

static struct nic *add_nic(struct reader *reader, const struct xml *os_device)
{
    bool on_pci = is_type(os_device->parent, "PCIDev");
    const struct xml *device = on_pci ? os_device->parent : os_device;
    struct pci_spot spot;
    uint64_t class, vendor;
    int numa = locate(reader, device, &spot);
    struct nic *nic = draft_add_nic(reader->draft, xml_attribute(device, "pci_busid"), numa, &spot);
    TEXT_COPY(nic->name, xml_attribute(os_device, "name"));
    if (read_pci_type(device, &class, &vendor))
        nic->layer = class == 0x0207 || class == 0x0c06 ? LAYER_INFINIBAND : LAYER_ETHERNET;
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

static void read_rdma_device(struct reader *reader, const struct xml *os_device)
{
    for (int port = 1; !reader->draft->overfull; port++) {
        char key[32];
        snprintf(key, sizeof key, "Port%dState", port);
        const char *state = info(os_device, key);
        if (port > 1 && !*state)
            return;
        struct nic *nic = add_nic(reader, os_device);
        nic->rdma = true;
        nic->port = port;
        nic->state = !*state ? NIC_STATE_UNKNOWN : strcmp(state, "4") == 0 ? NIC_ACTIVE : NIC_DOWN;
        snprintf(key, sizeof key, "Port%dGID0", port);
        nic->guid = guid_of(info(os_device, key));
        for (const struct xml *at = os_device->parent->child; at && nic->bus_id[0]; at = at->next)
            if (!nic->interface[0] && is_interface(reader, at) &&
                MAX(strtol(info(at, "Port"), NULL, 10), 1) == port)
                TEXT_COPY(nic->interface, xml_attribute(at, "name"));
    }
}

/* A card without RDMA. These are the first to go if a host has hundreds of virtual functions. */
static void read_plain_nic(struct reader *reader, const struct xml *device)
{
    for (const struct xml *at = device->child; at; at = at->next)
        if (is_rdma_device(reader, at))
            return;
    for (const struct xml *at = device->child; at; at = at->next) {
        if (is_interface(reader, at) && reader->draft->node->nic_count < NODE_MAX_NICS) {
            struct nic *nic = add_nic(reader, at);
            memcpy(nic->interface, nic->name, sizeof nic->interface);
        }
    }
}

static void read_devices(struct reader *reader)
{
    for (const struct xml *at = reader->root; at; at = xml_walk(at, reader->root)) {
        uint64_t class, vendor;
        if (is_rdma_device(reader, at))
            read_rdma_device(reader, at);
        else if (is_type(at, "PCIDev") && read_pci_type(at, &class, &vendor) &&
                 (class >> 8 == 0x03 || class >> 8 == 0x12) &&
                 (vendor == 0x10de || vendor == 0x1002))
            read_gpu(reader, at, vendor == 0x1002);
    }
    for (const struct xml *at = reader->root; at; at = xml_walk(at, reader->root))
        if (is_type(at, "PCIDev"))
            read_plain_nic(reader, at);
}

/* Reads the numbers in the children called `list`, passing over a prefix such as "OSDev:". */
static int read_numbers(const struct xml *matrix, const char *list, int numbers[], int most)
{
    int count = 0;
    for (const struct xml *part = matrix->child; part; part = part->next) {
        for (char *at = xml_is(part, list) ? part->text : NULL; at && *(at += strspn(at, " \t"));) {
            size_t prefix = strcspn(at, ": \t");
            at += at[prefix] == ':' ? prefix + 1 : 0;
            if (count == most || !scan_number(&at, INT32_MAX, &numbers[count++]))
                return -1;
        }
    }
    return count;
}

static int meaning_of(const struct reader *reader, const struct xml *object)
{
    for (int i = 0; i < reader->draft->node->gpu_count; i++)
        if (reader->gpu_objects[i] == object || reader->gpu_objects[i] == object->parent)
            return i;
    uint64_t class, vendor;
    return read_pci_type(object, &class, &vendor) && vendor == 0x10de ? NVSWITCH : OTHER;
}

static void find_meanings(const struct reader *reader, const int ids[], int count, int meanings[])
{
    for (int i = 0; i < count; i++)
        meanings[i] = OTHER;
    for (const struct xml *at = reader->root; at; at = xml_walk(at, reader->root)) {
        int id = xml_number(at, "gp_index", INT32_MAX);
        for (int i = 0; id >= 0 && i < count; i++)
            if (ids[i] == id)
                meanings[i] = meaning_of(reader, at);
    }
}

static int read_matrix(struct reader *reader, const struct xml *matrix, int link_mbyte)
{
    int ids[MAX_MATRIX], meanings[MAX_MATRIX];
    int count = read_numbers(matrix, "indexes", ids, MAX_MATRIX);
    int *values = count > 0 ? calloc((size_t)count * count, sizeof *values) : NULL;
    if (!values || read_numbers(matrix, "u64values", values, count * count) != count * count) {
        free(values);
        return -1;
    }
    find_meanings(reader, ids, count, meanings);
    for (int i = 0; i < count * count; i++) {
        int from = meanings[i / count], to = meanings[i % count];
        if (from < 0 || values[i] == 0)
            continue;
        int links = MIN(MAX((values[i] / (link_mbyte / 2) + 1) / 2, 1), UINT8_MAX);
        if (to == NVSWITCH)
            reader->draft->switch_links[from] += links;
        else if (to >= 0)
            draft_link(reader->draft, from, to, links);
    }
    reader->draft->node->links_known = true;
    free(values);
    return 0;
}

static int read_links(struct reader *reader, const char *name, struct error *error)
{
    static const struct {
        const char *name;
        int link_mbyte;
    } kinds[] = {{"NVLinkBandwidth", NVLINK_MBYTE}, {"XGMIBandwidth", XGMI_MBYTE}};
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        const struct xml *at = reader->root->child;
        while (at && strcasecmp(xml_attribute(at, "name"), kinds[i].name) != 0)
            at = at->next;
        if (at && read_matrix(reader, at, kinds[i].link_mbyte) < 0)
            return error_set(error, "%s:%d: the %s matrix is damaged; export the file again", name,
                             at->line, kinds[i].name);
    }
    return 0;
}

static int read_topology(struct reader *reader, const char *name, struct error *error)
{
    const struct xml *root = reader->root, *machine = root->child;
    char *version = (char *)xml_attribute(root, "version");
    if (scan_number(&version, INT32_MAX, &reader->version) && reader->version > NEWEST_VERSION)
        return error_set(error,
                         "%s: hwloc XML version %d is too new; export it with "
                         "lstopo --export-xml-flags v2",
                         name, reader->version);
    while (machine && !xml_is(machine, "object"))
        machine = machine->next;
    if (!machine)
        return error_set(error, "%s:%d: this topology holds no machine", name, root->line);
    const char *allowed = xml_attribute(machine, "allowed_cpuset");
    if (!bits_parse_mask(&reader->allowed_cpus, *allowed ? allowed : "0xf...f"))
        return error_set(error, "%s:%d: allowed_cpuset is no mask of up to %d CPUs", name,
                         machine->line, NODE_MAX_CPUS);
    TEXT_COPY(reader->draft->node->name,
              info(*info(machine, "HostName") ? machine : root, "HostName"));
    memset(reader->cpu_numa, -1, sizeof reader->cpu_numa);
    for (const struct xml *at = root; at; at = xml_walk(at, root))
        if (is_type(at, "NUMANode"))
            read_numa(reader, at);
    read_cpus(reader);
    read_devices(reader);
    return read_links(reader, name, error);
}

int read_hwloc_xml(struct draft *draft, char *text, const char *name, struct error *error)
{
    struct xml *root = xml_parse(text, "topology", name, error);
    struct reader reader = {.draft = draft, .root = root};
    draft->port_bridges = 1;
    int result = root ? read_topology(&reader, name, error) : -1;
    xml_destroy(root);
    return result;
}
