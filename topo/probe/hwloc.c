/* This machine's CPUs and PCI tree, from hwloc's objects. */
#include <errno.h>
#include <hwloc.h>

#include "topo/base/array.h"
#include "topo/node/devices.h"
#include "topo/probe/probes.h"

/* These start GPU runtimes, reach for X servers or visit each CPU, and tell us nothing new. */
static void leave_out_slow_parts(hwloc_topology_t topology)
{
    static const char *const components[] = {"x86",  "pci",  "opencl",    "cuda",
                                             "nvml", "rsmi", "levelzero", "gl"};
    for (size_t i = 0; i < ARRAY_LENGTH(components); i++)
        hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                      components[i]);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
}

/* Memory-only nodes share their CPUs with an ordinary one, which has the least number. */
static int numa_of(hwloc_obj_t object)
{
    int numa = hwloc_bitmap_first(object->nodeset);
    return numa < NODE_MAX_NUMA ? numa : -1;
}

static void add_cpus(struct draft *draft, hwloc_topology_t topology)
{
    hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(topology);
    hwloc_obj_t at = NULL, last_core = NULL;
    while ((at = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, at)))
        draft_add_numa(draft, (int)at->os_index);
    for (int core = -1; (at = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, at));) {
        if (!hwloc_bitmap_isset(allowed, at->os_index))
            continue;
        hwloc_obj_t owner = at->parent->type == HWLOC_OBJ_CORE ? at->parent : at;
        core += owner != last_core;
        last_core = owner;
        draft_add_cpu(draft, (struct cpu){(int)at->os_index, core, numa_of(at)});
    }
}

static const char *get_info(const void *object, const char *name)
{
    const char *value = hwloc_obj_get_info_by_name((hwloc_obj_t)object, name);
    return value ? value : "";
}

static void format_bus_id(char text[BUS_ID_SIZE], hwloc_obj_t object)
{
    const struct hwloc_pcidev_attr_s *pci = &object->attr->pcidev;
    snprintf(text, BUS_ID_SIZE, "%04x:%02x:%02x.%x", pci->domain, pci->bus, pci->dev, pci->func);
}

/* An OS device stands for its PCI device, if it has one. */
static hwloc_obj_t card_of(hwloc_obj_t object)
{
    return object->type == HWLOC_OBJ_OS_DEVICE && object->parent->type == HWLOC_OBJ_PCI_DEVICE
               ? object->parent
               : object;
}

static struct device describe(const struct node *node, hwloc_obj_t object)
{
    struct device device = {.numa = -1};
    hwloc_obj_t card = card_of(object), above = card->parent;
    if (card->type == HWLOC_OBJ_PCI_DEVICE) {
        format_bus_id(device.bus_id, card);
        device.class = card->attr->pcidev.class_id;
        device.vendor = card->attr->pcidev.vendor_id;
        device.model = card->attr->pcidev.device_id;
    }
    for (; hwloc_obj_type_is_io(above->type); above = above->parent)
        pci_position_add_above(&device.position, (int)above->gp_index);
    if (node->numa_count == 1)
        device.numa = node->numa_ids[0];
    else if (above->type != HWLOC_OBJ_MACHINE)
        device.numa = numa_of(above);
    return device;
}

static bool is_os_device(hwloc_obj_t object, hwloc_obj_osdev_type_t type)
{
    return object->type == HWLOC_OBJ_OS_DEVICE && object->attr->osdev.type == type;
}

static void add_gpus(struct draft *draft, hwloc_topology_t topology)
{
    for (hwloc_obj_t card = NULL; (card = hwloc_get_next_pcidev(topology, card));) {
        if (!device_is_gpu(card->attr->pcidev.class_id, card->attr->pcidev.vendor_id))
            continue;
        struct device device = describe(draft->node, card);
        struct gpu *gpu = device_add_gpu(draft, &device);
        device_describe_gpu(gpu, (struct device_infos){get_info, card});
        for (hwloc_obj_t at = card->io_first_child; at; at = at->next_sibling)
            device_describe_gpu(gpu, (struct device_infos){get_info, at});
    }
}

static void add_rdma_device(struct draft *draft, hwloc_obj_t object)
{
    struct device device = describe(draft->node, object);
    int first = device_add_rdma_ports(draft, &device, object->name,
                                      (struct device_infos){get_info, object});
    for (hwloc_obj_t at = object->parent->io_first_child; at; at = at->next_sibling)
        if (is_os_device(at, HWLOC_OBJ_OSDEV_NETWORK) && at->name)
            device_add_rdma_interface(draft, first, at->name, (struct device_infos){get_info, at});
}

static bool is_plain_interface(hwloc_obj_t object)
{
    if (!is_os_device(object, HWLOC_OBJ_OSDEV_NETWORK) || card_of(object) == object)
        return false;
    for (hwloc_obj_t at = object->parent->io_first_child; at; at = at->next_sibling)
        if (is_os_device(at, HWLOC_OBJ_OSDEV_OPENFABRICS))
            return false;
    return true;
}

static void add_nics(struct draft *draft, hwloc_topology_t topology)
{
    hwloc_obj_t at = NULL;
    while ((at = hwloc_get_next_osdev(topology, at)))
        if (is_os_device(at, HWLOC_OBJ_OSDEV_OPENFABRICS) && at->name)
            add_rdma_device(draft, at);
    while ((at = hwloc_get_next_osdev(topology, at))) {
        if (is_plain_interface(at) && at->name) {
            struct device device = describe(draft->node, at);
            device_add_interface(draft, &device, at->name);
        }
    }
}

static int meaning_of_row(const struct draft *draft, hwloc_obj_t object)
{
    char bus_id[BUS_ID_SIZE];
    if (!object || card_of(object)->type != HWLOC_OBJ_PCI_DEVICE)
        return ROW_OTHER;
    object = card_of(object);
    format_bus_id(bus_id, object);
    int gpu = draft_find_gpu(draft, bus_id);
    if (gpu >= 0)
        return gpu;
    return object->attr->pcidev.vendor_id == PCI_VENDOR_NVIDIA ? ROW_NVSWITCH : ROW_OTHER;
}

/* With hwloc's GPU backends left out, only a machine from HWLOC_XMLFILE has these. */
static void add_links(struct draft *draft, hwloc_topology_t topology,
                      const struct link_matrix *kind)
{
    struct hwloc_distances_s *matrix;
    unsigned found = 1;
    if (hwloc_distances_get_by_name(topology, kind->name, &found, &matrix, 0) < 0 || found == 0)
        return;
    for (unsigned i = 0, count = matrix->nbobjs; i < count * count; i++)
        device_add_links(draft, kind, meaning_of_row(draft, matrix->objs[i / count]),
                         meaning_of_row(draft, matrix->objs[i % count]), matrix->values[i]);
    hwloc_distances_release(topology, matrix);
}

int probe_hwloc(struct draft *draft, bool all_cpus, bool *real, struct error *error)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) < 0)
        return error_no_memory(error);
    leave_out_slow_parts(topology);
    /* Devices keep their places even beside CPUs that the step lacks. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    int result = hwloc_topology_load(topology);
    if (result == 0 && all_cpus)
        result = hwloc_topology_allow(topology, NULL, NULL, HWLOC_ALLOW_FLAG_ALL);
    if (result < 0) {
        error_format(error, "hwloc cannot describe this machine: %s", strerror(errno));
    } else {
        *real = hwloc_topology_is_thissystem(topology);
        draft->port_bridges = 1;
        add_cpus(draft, topology);
        add_gpus(draft, topology);
        add_nics(draft, topology);
        for (size_t i = 0; i < ARRAY_LENGTH(link_matrices); i++)
            add_links(draft, topology, &link_matrices[i]);
    }
    hwloc_topology_destroy(topology);
    return result;
}
