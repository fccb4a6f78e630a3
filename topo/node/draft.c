#include "topo/node/draft.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>

#include "topo/base/array.h"
#include "topo/base/text.h"

void pci_position_add_above(struct pci_position *position, int bridge)
{
    position->depth = MIN(position->depth + 1, PCI_MAX_DEPTH);
    memmove(position->bridges + 1, position->bridges,
            (position->depth - 1) * sizeof *position->bridges);
    position->bridges[0] = bridge;
}

struct draft *draft_create(void)
{
    struct draft *draft = calloc(1, sizeof *draft);
    struct node *node = draft ? draft->node = calloc(1, sizeof *node) : NULL;
    if (node && (node->cpus = malloc(NODE_MAX_CPUS * sizeof *node->cpus)) &&
        (node->numa_ids = malloc(NODE_MAX_NUMA * sizeof *node->numa_ids)) &&
        (node->gpus = malloc(NODE_MAX_GPUS * sizeof *node->gpus)) &&
        (node->nics = malloc(NODE_MAX_NICS * sizeof *node->nics)) &&
        (draft->numa_seen = hwloc_bitmap_alloc()) && (draft->cpus_seen = hwloc_bitmap_alloc()))
        return draft;
    draft_destroy(draft);
    return NULL;
}

void draft_destroy(struct draft *draft)
{
    if (!draft)
        return;
    node_destroy(draft->node);
    hwloc_bitmap_free(draft->numa_seen);
    hwloc_bitmap_free(draft->cpus_seen);
    free(draft);
}

void draft_add_numa(struct draft *draft, int id)
{
    if (id < 0 || id >= NODE_MAX_NUMA || hwloc_bitmap_isset(draft->numa_seen, id) ||
        hwloc_bitmap_set(draft->numa_seen, id) < 0)
        return;
    draft->node->numa_ids[draft->node->numa_count++] = id;
}

void draft_add_cpu(struct draft *draft, struct cpu cpu)
{
    if (cpu.id < 0 || cpu.id >= NODE_MAX_CPUS || hwloc_bitmap_isset(draft->cpus_seen, cpu.id) ||
        hwloc_bitmap_set(draft->cpus_seen, cpu.id) < 0)
        return;
    draft->node->cpus[draft->node->cpu_count++] = cpu;
}

void draft_add_cpus(struct draft *draft, hwloc_const_bitmap_t cpus, int numa)
{
    const struct node *node = draft->node;
    for (int i = 0; numa >= 0 && i < node->cpu_count; i++) {
        const struct cpu *cpu = &node->cpus[i];
        if (cpu->numa >= 0 && cpu->numa != numa && hwloc_bitmap_isset(cpus, cpu->id))
            draft_warn(draft,
                       "NUMA nodes %d and %d claim the same CPUs, from CPU %d on, which count as "
                       "the first one's; correct the CPU affinity",
                       cpu->numa, numa, cpu->id);
    }
    for (int id = -1; (id = hwloc_bitmap_next(cpus, id)) >= 0 && id < NODE_MAX_CPUS;)
        draft_add_cpu(draft, (struct cpu){id, node->cpu_count, numa});
}

void draft_warn(struct draft *draft, const char *format, ...)
{
    struct error *warning = &draft->node->warning;
    va_list arguments;
    va_start(arguments, format);
    if (!warning->text[0])
        vsnprintf(warning->text, sizeof warning->text, format, arguments);
    va_end(arguments);
}

void draft_warn_of_another(struct draft *draft, int line)
{
    draft_warn(draft,
               "%d: another topology starts here, and only the first is read; give each host a "
               "file of its own, or label the lines as pdsh does",
               line);
}

void bus_id_normalise(char to[BUS_ID_SIZE], const char *from)
{
    uint64_t parts[3] = {0}, function;
    char *at = (char *)from;
    int count = 0;
    while (count < 3 && (count == 0 || scan_word(&at, ":")) && scan_hex(&at, &parts[count]))
        count++;
    to[0] = '\0';
    if (count < 2 || !scan_word(&at, ".") || !scan_hex(&at, &function) || *at)
        return;
    snprintf(to, BUS_ID_SIZE, "%04" PRIx32 ":%02x:%02x.%x", count == 3 ? (uint32_t)parts[0] : 0,
             (uint8_t)parts[count - 2], (uint8_t)parts[count - 1], (uint8_t)function);
}

struct gpu *draft_add_gpu(struct draft *draft, const char *bus_id, int numa,
                          const struct pci_position *position)
{
    struct node *node = draft->node;
    struct gpu *gpu = &draft->spare_gpu;
    if (node->gpu_count < NODE_MAX_GPUS) {
        draft->gpu_positions[node->gpu_count] = position ? *position : (struct pci_position){0};
        gpu = &node->gpus[node->gpu_count++];
    }
    draft->overfull |= gpu == &draft->spare_gpu;
    *gpu = (struct gpu){.minor = -1, .numa = numa, .nic = -1};
    bus_id_normalise(gpu->bus_id, bus_id);
    return gpu;
}

struct nic *draft_add_nic(struct draft *draft, const char *bus_id, int numa,
                          const struct pci_position *position)
{
    struct node *node = draft->node;
    struct nic *nic = &draft->spare_nic;
    if (node->nic_count < NODE_MAX_NICS) {
        draft->nic_positions[node->nic_count] = position ? *position : (struct pci_position){0};
        nic = &node->nics[node->nic_count++];
    }
    draft->overfull |= nic == &draft->spare_nic;
    *nic = (struct nic){.port = 1, .gid_index = -1, .numa = numa};
    bus_id_normalise(nic->bus_id, bus_id);
    return nic;
}

int draft_find_gpu(const struct draft *draft, const char *bus_id)
{
    char wanted[BUS_ID_SIZE];
    bus_id_normalise(wanted, bus_id);
    for (int i = 0; wanted[0] && i < draft->node->gpu_count; i++)
        if (strcmp(draft->node->gpus[i].bus_id, wanted) == 0)
            return i;
    return -1;
}

void draft_link(struct draft *draft, int a, int b, int links)
{
    struct gpu *gpus = draft->node->gpus;
    if (a != b && links > gpus[a].links[b])
        gpus[a].links[b] = gpus[b].links[a] = (uint8_t)MIN(links, UINT8_MAX);
}

static enum pci_path find_path(const struct draft *draft, int gpu, int nic)
{
    const struct pci_position *a = &draft->gpu_positions[gpu], *b = &draft->nic_positions[nic];
    int shared = 0, gpu_numa = draft->node->gpus[gpu].numa, nic_numa = draft->node->nics[nic].numa;
    while (shared < MIN(a->depth, b->depth) && a->bridges[shared] == b->bridges[shared])
        shared++;
    if (shared > 1)
        return MAX(a->depth, b->depth) - shared <= draft->port_bridges ? PATH_PIX : PATH_PXB;
    if (gpu_numa != nic_numa)
        return PATH_SYS;
    return shared == 1 ? PATH_PHB : PATH_NODE;
}

static int compare_bus_ids(const char *a, const char *b)
{
    if (!*a || !*b)
        return !*a - !*b;
    return strlen(a) != strlen(b) ? (int)strlen(a) - (int)strlen(b) : strcmp(a, b);
}

static int compare_gpus(const void *left, const void *right, void *data)
{
    const struct gpu *gpus = data;
    int a = *(const int *)left, b = *(const int *)right;
    int order = compare_bus_ids(gpus[a].bus_id, gpus[b].bus_id);
    return order ? order : a - b;
}

/* By address, since names differ between hosts of one model. */
static int compare_nics(const void *left, const void *right, void *data)
{
    const struct nic *nics = data;
    int a = *(const int *)left, b = *(const int *)right;
    int order = nics[b].rdma - nics[a].rdma;
    order = order ? order : compare_bus_ids(nics[a].bus_id, nics[b].bus_id);
    order = order ? order : strverscmp(nics[a].name, nics[b].name);
    return order ? order : a - b;
}

static void order_devices(struct draft *draft)
{
    struct node *node = draft->node;
    int order[NODE_MAX_NICS];
    struct nic nics[NODE_MAX_NICS];
    for (int i = 0; i < node->nic_count; i++)
        order[i] = i;
    qsort_r(order, node->nic_count, sizeof *order, compare_nics, node->nics);
    for (int gpu = 0; gpu < node->gpu_count; gpu++) {
        struct gpu old = node->gpus[gpu];
        for (int i = 0; i < node->nic_count; i++) {
            node->gpus[gpu].nic_path[i] =
                draft->paths_given ? old.nic_path[order[i]] : find_path(draft, gpu, order[i]);
            if (old.nic == order[i])
                node->gpus[gpu].nic = i;
        }
    }
    memcpy(nics, node->nics, node->nic_count * sizeof *nics);
    for (int i = 0; i < node->nic_count; i++)
        node->nics[i] = nics[order[i]];
    for (int i = 0; i < node->gpu_count; i++)
        order[i] = i;
    qsort_r(order, node->gpu_count, sizeof *order, compare_gpus, node->gpus);
    node_select_gpus(node, order, node->gpu_count);
}

/* NVML does not report the links between NVSwitches, but a node's switches form one network. */
static void link_through_switches(struct draft *draft)
{
    for (int a = 0; a < draft->node->gpu_count; a++) {
        draft->node->nvswitch |= draft->switch_links[a] > 0;
        for (int b = 0; b < a; b++)
            draft_link(draft, a, b, MIN(draft->switch_links[a], draft->switch_links[b]));
    }
}

/* A launch holds thousands of nodes, so each gives back the room that it did not need. */
static void *shrink(void *items, int count, size_t size)
{
    void *smaller = realloc(items, MAX(count, 1) * size);
    return smaller ? smaller : items;
}

struct node *draft_finish(struct draft *draft, const char *name, struct error *error)
{
    struct node *node = draft->node;
    if (draft->overfull) {
        error_format(error, "%s: more than the limit of %d GPUs or %d NICs", name, NODE_MAX_GPUS,
                     NODE_MAX_NICS);
        draft_destroy(draft);
        return NULL;
    }
    link_through_switches(draft);
    order_devices(draft);
    draft->node = NULL;
    draft_destroy(draft);
    if (node->warning.text[0])
        error_prepend(&node->warning,
                      isdigit((unsigned char)node->warning.text[0]) ? "%s:" : "%s: ", name);
    node->cpus = shrink(node->cpus, node->cpu_count, sizeof *node->cpus);
    node->numa_ids = shrink(node->numa_ids, node->numa_count, sizeof *node->numa_ids);
    node->gpus = shrink(node->gpus, node->gpu_count, sizeof *node->gpus);
    node->nics = shrink(node->nics, node->nic_count, sizeof *node->nics);
    node_pair(node);
    return node;
}
