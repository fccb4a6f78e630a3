#include <unistd.h>

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/probe/probes.h"

#define PCI_DEVICES "/sys/bus/pci/devices"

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
        if (gpu->amd ? !real || amd_gpu_is_reachable(gpu) : !nvml_answered || gpu->uuid[0])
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
