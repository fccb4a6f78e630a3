/* hwloc's XML, versions 1 to 3. libhwloc's own loader refuses versions newer than itself and
 * asserts on damaged files, so it is not given files that people bring. */
#include "topo/base/array.h"
#include "topo/base/cpuset.h"
#include "topo/base/text.h"
#include "topo/base/xml.h"
#include "topo/node/devices.h"
#include "topo/read/readers.h"

#define NEWEST_VERSION 3
#define MAX_MATRIX 256

struct reader {
    struct draft *draft;
    const struct xml *root;
    int version;
    int16_t cpu_numa[NODE_MAX_CPUS];
    const struct xml *gpu_objects[NODE_MAX_GPUS];
};

static bool is_type(const struct xml *element, const char *type)
{
    return xml_is(element, "object") && !strcasecmp(xml_attribute(element, "type"), type);
}

static const char *info(const void *object, const char *name)
{
    for (const struct xml *at = ((const struct xml *)object)->child; at; at = at->next)
        if (xml_is(at, "info") && !strcasecmp(xml_attribute(at, "name"), name))
            return xml_attribute(at, "value");
    return "";
}

static void read_numa(struct reader *reader, const struct xml *object)
{
    int id = xml_number(object, "os_index", NODE_MAX_NUMA - 1);
    if (id < 0 || hwloc_bitmap_isset(reader->draft->numa_seen, id))
        return;
    draft_add_numa(reader->draft, id);
    /* Memory-only nodes (HBM, CXL, a GPU's) share their CPUs with an earlier, ordinary one. */
    hwloc_bitmap_t cpus = cpuset_from_mask(xml_attribute(object, "cpuset"), NODE_MAX_CPUS);
    for (int cpu = -1; cpus && (cpu = hwloc_bitmap_next(cpus, cpu)) >= 0 && cpu < NODE_MAX_CPUS;)
        if (reader->cpu_numa[cpu] < 0 || id < reader->cpu_numa[cpu])
            reader->cpu_numa[cpu] = (int16_t)id;
    hwloc_bitmap_free(cpus);
}

static void read_cpus(struct reader *reader, hwloc_const_bitmap_t allowed)
{
    const struct xml *last_core = NULL;
    int core = -1;
    for (const struct xml *at = reader->root; at; at = xml_walk(at, reader->root)) {
        int id = is_type(at, "PU") ? xml_number(at, "os_index", NODE_MAX_CPUS - 1) : -1;
        if (id < 0 || !hwloc_bitmap_isset(allowed, id))
            continue;
        const struct xml *owner = is_type(at->parent, "Core") ? at->parent : at;
        core += owner != last_core;
        last_core = owner;
        draft_add_cpu(reader->draft, (struct cpu){id, core, reader->cpu_numa[id]});
    }
}

static int numa_of(const struct node *node, const struct xml *object)
{
    if (node->numa_count == 1)
        return node->numa_ids[0];
    if (is_type(object, "Machine"))
        return -1;
    hwloc_bitmap_t set = cpuset_from_mask(xml_attribute(object, "nodeset"), NODE_MAX_CPUS);
    int numa = set ? hwloc_bitmap_first(set) : -1;
    hwloc_bitmap_free(set);
    return numa < NODE_MAX_NUMA ? numa : -1;
}

/* An OS device stands for its PCI device, if it has one. */
static struct device describe(const struct reader *reader, const struct xml *object)
{
    if (is_type(object, "OSDev") && is_type(object->parent, "PCIDev"))
        object = object->parent;
    struct device device = {0};
    bus_id_normalise(device.bus_id, xml_attribute(object, "pci_busid"));
    char *type = (char *)xml_attribute(object, "pci_type"); /* "0302 [10de:20b0] [10de:134f] a1" */
    uint64_t class, vendor, model;
    if (scan_hex(&type, &class) && scan_word(&type, "[") && scan_hex(&type, &vendor)) {
        device.class = (unsigned)class;
        device.vendor = (unsigned)vendor;
        device.model = scan_word(&type, ":") && scan_hex(&type, &model) ? (unsigned)model : 0;
    }
    const struct xml *above = object->parent;
    for (; is_type(above, "Bridge") || is_type(above, "PCIDev"); above = above->parent)
        pci_position_add_above(&device.position, above->order);
    device.numa = numa_of(reader->draft->node, above);
    return device;
}

static void read_if_gpu(struct reader *reader, const struct xml *card)
{
    struct device device = describe(reader, card);
    if (!device_is_gpu(device.class, device.vendor))
        return;
    if (reader->draft->node->gpu_count < NODE_MAX_GPUS)
        reader->gpu_objects[reader->draft->node->gpu_count] = card;
    struct gpu *gpu = device_add_gpu(reader->draft, &device);
    device_describe_gpu(gpu, (struct device_infos){info, card});
    for (const struct xml *at = card->child; at; at = at->next)
        device_describe_gpu(gpu, (struct device_infos){info, at});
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

static void read_rdma_device(struct reader *reader, const struct xml *object)
{
    struct device device = describe(reader, object);
    int first = device_add_rdma_ports(reader->draft, &device, xml_attribute(object, "name"),
                                      (struct device_infos){info, object});
    for (const struct xml *at = object->parent->child; at; at = at->next)
        if (is_interface(reader, at))
            device_add_rdma_interface(reader->draft, first, xml_attribute(at, "name"),
                                      (struct device_infos){info, at});
}

static void read_plain_nic(struct reader *reader, const struct xml *card)
{
    for (const struct xml *at = card->child; at; at = at->next)
        if (is_rdma_device(reader, at))
            return;
    struct device device = describe(reader, card);
    for (const struct xml *at = card->child; at; at = at->next)
        if (is_interface(reader, at))
            device_add_interface(reader->draft, &device, xml_attribute(at, "name"));
}

/* lstopo --no-io, and a hwloc without access to the PCI bus, leave every device out. */
static bool lists_devices(const struct xml *root)
{
    const struct xml *at = root;
    while (at && !is_type(at, "PCIDev") && !is_type(at, "OSDev"))
        at = xml_walk(at, root);
    return at != NULL;
}

static void read_devices(struct reader *reader)
{
    struct node *node = reader->draft->node;
    node->gpus_unstated = node->nics_unstated = !lists_devices(reader->root);
    for (const struct xml *at = reader->root; at && !reader->draft->overfull;
         at = xml_walk(at, reader->root)) {
        if (is_rdma_device(reader, at))
            read_rdma_device(reader, at);
        else if (is_type(at, "PCIDev"))
            read_if_gpu(reader, at);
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
    return is_type(object, "PCIDev") && describe(reader, object).vendor == PCI_VENDOR_NVIDIA
               ? ROW_NVSWITCH
               : ROW_OTHER;
}

static void find_meanings(const struct reader *reader, const int ids[], int count, int meanings[])
{
    for (int i = 0; i < count; i++)
        meanings[i] = ROW_OTHER;
    for (const struct xml *at = reader->root; at; at = xml_walk(at, reader->root)) {
        int id = xml_number(at, "gp_index", INT32_MAX);
        for (int i = 0; id >= 0 && i < count; i++)
            if (ids[i] == id)
                meanings[i] = meaning_of(reader, at);
    }
}

static int read_matrix(struct reader *reader, const struct xml *matrix,
                       const struct link_matrix *kind)
{
    int ids[MAX_MATRIX], meanings[MAX_MATRIX];
    int count = read_numbers(matrix, "indexes", ids, MAX_MATRIX);
    int *values = count > 0 ? calloc((size_t)count * count, sizeof *values) : NULL;
    if (!values || read_numbers(matrix, "u64values", values, count * count) != count * count) {
        free(values);
        return -1;
    }
    find_meanings(reader, ids, count, meanings);
    for (int i = 0; i < count * count; i++)
        device_add_links(reader->draft, kind, meanings[i / count], meanings[i % count], values[i]);
    free(values);
    return 0;
}

static int read_links(struct reader *reader, const char *name, struct error *error)
{
    for (size_t i = 0; i < ARRAY_LENGTH(link_matrices); i++) {
        const struct xml *at = reader->root->child;
        while (at && strcasecmp(xml_attribute(at, "name"), link_matrices[i].name) != 0)
            at = at->next;
        if (at && read_matrix(reader, at, &link_matrices[i]) < 0)
            return error_set(error, "%s:%d: the %s matrix is damaged; export the file again", name,
                             at->line, link_matrices[i].name);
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
    const char *mask = xml_attribute(machine, "allowed_cpuset");
    hwloc_bitmap_t allowed =
        *mask ? cpuset_from_mask(mask, NODE_MAX_CPUS) : hwloc_bitmap_alloc_full();
    if (!allowed)
        return error_set(error, "%s:%d: allowed_cpuset is no mask of up to %d CPUs", name,
                         machine->line, NODE_MAX_CPUS);
    TEXT_COPY(reader->draft->node->name,
              info(*info(machine, "HostName") ? machine : root, "HostName"));
    memset(reader->cpu_numa, -1, sizeof reader->cpu_numa);
    for (const struct xml *at = root; at; at = xml_walk(at, root))
        if (is_type(at, "NUMANode"))
            read_numa(reader, at);
    read_cpus(reader, allowed);
    hwloc_bitmap_free(allowed);
    read_devices(reader);
    return read_links(reader, name, error);
}

int read_hwloc_xml(struct draft *draft, char *text, const char *name, struct error *error)
{
    struct xml *root = xml_parse(text, "topology", name, error);
    struct reader reader = {.draft = draft, .root = root};
    draft->port_bridges = 1;
    int result = root ? read_topology(&reader, name, error) : -1;
    if (root && root->next_root)
        draft_warn_of_another(draft, root->next_root);
    xml_destroy(root);
    return result;
}
