#include <errno.h>
#include <hwloc.h>
#include <unistd.h>

#include "topo/base/array.h"
#include "topo/probe/probes.h"
#include "topo/read/readers.h"
#include "topo/util/text.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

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

/* `real` is false where HWLOC_XMLFILE or the like describes some other machine. */
static int probe_hwloc(struct draft *draft, bool all_cpus, bool *real, struct error *error)
{
    hwloc_topology_t topology;
    char *xml;
    int length, result;
    if (hwloc_topology_init(&topology) < 0)
        return error_no_memory(error);
    leave_out_slow_parts(topology);
    /* Devices keep their places even beside CPUs that the step lacks. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (hwloc_topology_load(topology) < 0 ||
        (all_cpus && hwloc_topology_allow(topology, NULL, NULL, HWLOC_ALLOW_FLAG_ALL) < 0) ||
        hwloc_topology_export_xmlbuffer(topology, &xml, &length, 0) < 0) {
        result = error_set(error, "hwloc cannot describe this machine: %s", strerror(errno));
    } else {
        *real = hwloc_topology_is_thissystem(topology);
        result = read_hwloc_xml(draft, xml, "hwloc", error);
        hwloc_free_xmlbuffer(topology, xml);
    }
    hwloc_topology_destroy(topology);
    return result;
}

/* A card without RDMA is of use only through an interface that is up and has an address. */
static void match_interfaces(struct node *node)
{
    for (int i = 0; i < node->nic_count; i++) {
        struct nic *nic = &node->nics[i];
        if (nic->rdma)
            continue;
        nic->state = NIC_DOWN;
        for (int j = 0; j < node->netifs.count; j++) {
            if (strcmp(node->netifs.items[j].name, nic->interface) == 0) {
                nic->state = NIC_ACTIVE;
                nic->mbit = node->netifs.items[j].mbit;
            }
        }
    }
}

static int find_visible(const struct node *node, const char *word, size_t length)
{
    if (strspn(word, "0123456789") == length)
        return length < 4 ? (int)strtol(word, NULL, 10) : -1;
    for (int i = 0; i < node->gpu_count; i++)
        if (strncasecmp(node->gpus[i].uuid, word, length) == 0)
            return i;
    return -1;
}

/* As in CUDA, a UUID may be shortened, and the list ends at the first entry that names no GPU. */
static void keep_visible_gpus(struct node *node, const char *list)
{
    if (!list && node->gpu_count > 0 && node->gpus[0].amd)
        list = getenv("ROCR_VISIBLE_DEVICES");
    if (!list)
        list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list || strcmp(list, "all") == 0)
        return;
    uint64_t keep = 0;
    for (size_t length; (length = strcspn(list += strspn(list, ", "), ", ")); list += length) {
        int index = find_visible(node, list, length);
        if (index < 0 || index >= node->gpu_count)
            break;
        keep |= UINT64_C(1) << index;
    }
    node_keep_gpus(node, keep);
}

static void keep_reachable_gpus(struct node *node, bool nvml_answered, bool real)
{
    uint64_t keep = 0;
    for (int i = 0; i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        if (gpu->amd ? !real || amd_gpu_is_reachable(gpu, PCI_DEVICES)
                     : !nvml_answered || gpu->uuid[0])
            keep |= UINT64_C(1) << i;
        else
            node->hidden_gpus++;
    }
    node_keep_gpus(node, keep);
}

static int apply_override(struct node *node, const char *path, struct error *error)
{
    /* A file meant for NCCL is a hint, and no reason to fail. */
    const char *hint = getenv("NCCL_TOPO_FILE");
    if (!path && (!hint || hint[0] != '/'))
        return 0;
    struct node *override = node_read_override(path ? path : hint, error);
    if (!override)
        return path ? -1 : 0;
    node_apply_override(node, override);
    node_destroy(override);
    return 0;
}

struct node *node_probe(const struct probe_options *options, struct error *error)
{
    static const struct probe_options defaults;
    options = options ? options : &defaults;
    struct draft *draft = draft_create();
    bool real = false;
    if (!draft ? error_no_memory(error) : probe_hwloc(draft, options->all_cpus, &real, error)) {
        draft_destroy(draft);
        return NULL;
    }
    bool nvml_answered = probe_nvidia(draft);
    netif_list_live(&draft->node->netifs, options->nic_filter);
    if (real) {
        probe_amd(draft, PCI_DEVICES);
        probe_verbs(draft);
        match_interfaces(draft->node);
    }
    draft->overfull = false; /* Describing the first devices is better than failing a job. */
    struct node *node = draft_finish(draft, "this machine", error);
    if (apply_override(node, options->override, error) < 0) {
        node_destroy(node);
        return NULL;
    }
    char name[sizeof node->name] = "";
    gethostname(name, sizeof name - 1);
    TEXT_COPY(node->name, name);
    keep_reachable_gpus(node, nvml_answered, real);
    keep_visible_gpus(node, options->visible_gpus);
    node_filter_nics(node, options->nic_filter);
    return node;
}
