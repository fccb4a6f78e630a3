/* Slurm lists a step's GPUs in PCI order, by UUID or by ordinal. Under a device cgroup the ordinals
 * count only the step's own GPUs. So entries are told apart by their position, and only permuted.
 */
#include "launcher/binding/visible_gpus.h"

#include <errno.h>
#include <unistd.h>

#include "topo/base/array.h"
#include "topo/base/cpuset.h"

#define VISIBLE "CUDA_VISIBLE_DEVICES"
#define ENTRY_SIZE sizeof((struct gpu *)0)->uuid

/* A GPU of the job. */
struct planned_gpu {
    int id; /* Slurm's number, or else its place in PCI order */
    int numa, minor;
    bool held; /* by this task */
};

struct entries {
    int count;
    bool ordinals;
    char items[NODE_MAX_GPUS][ENTRY_SIZE];
};

static int read_planned(const json_t *list, struct planned_gpu gpus[NODE_MAX_GPUS])
{
    int count = (int)MIN(json_array_size(list), NODE_MAX_GPUS);
    for (int i = 0; i < count; i++)
        if (json_unpack(json_array_get(list, i), "[i, i, i]", &gpus[i].id, &gpus[i].numa,
                        &gpus[i].minor) < 0)
            return 0;
    return count;
}

/* Ordinals that do not ascend are the user's own order. */
static bool read_entries(const char *list, struct entries *entries)
{
    long last = -1;
    entries->ordinals = !list[strspn(list, "0123456789,")];
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        long ordinal = strtol(list, NULL, 10);
        if (!length || length >= ENTRY_SIZE || entries->count == NODE_MAX_GPUS ||
            (entries->ordinals ? ordinal <= last : strncmp(list, "GPU-", 4) != 0))
            return false;
        snprintf(entries->items[entries->count++], ENTRY_SIZE, "%.*s", (int)length, list);
        last = ordinal;
    }
    return true;
}

/* A device cgroup refuses access() too, which unlike open() does not wake the GPU. */
static bool is_denied(const char *root, const struct planned_gpu *gpu)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dev/nvidia%d", root ? root : "", gpu->minor);
    return gpu->minor >= 0 && access(path, R_OK) < 0 && errno != ENOENT;
}

/* Returns the number held. Slurm's numbers follow gres.conf, which need not be in PCI order, so a
 * device cgroup has the last word. */
static int find_held(const char *root, const char *ids, struct planned_gpu gpus[], int count)
{
    hwloc_bitmap_t listed = ids ? cpuset_from_list(ids, NODE_MAX_CPUS) : NULL;
    bool denied[NODE_MAX_GPUS], misnumbered = false;
    int held = 0;
    if (ids && !listed)
        return 0;
    for (int i = 0; i < count; i++) {
        gpus[i].held = !ids || hwloc_bitmap_isset(listed, gpus[i].id);
        denied[i] = is_denied(root, &gpus[i]);
        misnumbered |= gpus[i].held && denied[i];
    }
    hwloc_bitmap_free(listed);
    for (int i = 0; i < count; i++) {
        if (misnumbered)
            gpus[i].held = !denied[i];
        held += gpus[i].held;
    }
    return held;
}

static int place_in_pci_order(const struct planned_gpu gpus[], int count, int index)
{
    int place = 0;
    for (int i = 0; i < count; i++)
        place += gpus[i].held && gpus[i].id < gpus[index].id;
    return place;
}

static int apply_order(struct variables *variables, const struct planned_gpu gpus[], int count,
                       const struct entries *entries, int numa[])
{
    char list[sizeof entries->items + 1];
    size_t used = 0;
    int position = 0;
    bool changed = false;
    for (int i = 0; i < count; i++) {
        if (!gpus[i].held)
            continue;
        int place = place_in_pci_order(gpus, count, i);
        used += snprintf(list + used, sizeof list - used, "%s%s", used ? "," : "",
                         entries->items[place]);
        changed |= place != position;
        numa[position++] = gpus[i].numa;
    }
    if (changed)
        variables_set(variables, VISIBLE, "%s", list);
    if (changed && entries->ordinals)
        variables_set(variables, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    return position;
}

int visible_gpus_order(struct variables *variables, const json_t *kind, int numa[NODE_MAX_GPUS])
{
    struct planned_gpu gpus[NODE_MAX_GPUS];
    struct entries entries = {.ordinals = true};
    int count = read_planned(json_object_get(kind, "gpus"), gpus);
    const char *visible = variables_get(variables, VISIBLE);
    const char *numbering = variables_get(variables, "CUDA_DEVICE_ORDER");
    bool managed = json_is_true(json_object_get(kind, "managed"));
    const char *ids = managed ? variables_get(variables, "SLURM_STEP_GPUS") : visible;
    if ((managed && (!visible || !ids)) || (visible && !read_entries(visible, &entries)) ||
        (entries.ordinals && numbering && strcmp(numbering, "PCI_BUS_ID") != 0))
        return 0;
    for (; !visible && entries.count < count; entries.count++)
        snprintf(entries.items[entries.count], ENTRY_SIZE, "%d", entries.count);
    if (find_held(variables->request->root, ids, gpus, count) != entries.count || !entries.count)
        return 0;
    return apply_order(variables, gpus, count, &entries, numa);
}
