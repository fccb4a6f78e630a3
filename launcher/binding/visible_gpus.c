/* Slurm lists a step's GPUs in PCI order, by UUID or by ordinal. Under a device cgroup the ordinals
 * count only the step's own GPUs. So entries are told apart by their position, and only permuted.
 * Those of AMD's GPUs and of MIG instances are looked up instead. */
#include "launcher/binding/visible_gpus.h"

#include "launcher/binding/devices.h"
#include "topo/base/array.h"
#include "topo/base/cpuset.h"

#define VISIBLE "CUDA_VISIBLE_DEVICES"
#define ENTRY_SIZE 64

/* A GPU of the job. */
struct planned_gpu {
    int id; /* Slurm's number, or else its place in PCI order */
    int numa, minor;
    bool held; /* by this task */
    int entry; /* which then lists it here */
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

/* Ordinals that do not ascend are the user's own order. MIG instances may be among anything. */
static bool read_entries(const char *list, struct entries *entries)
{
    long last = -1;
    bool mig = strstr(list, "MIG-") != NULL;
    entries->ordinals = !list[strspn(list, "0123456789,")];
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        long ordinal = strtol(list, NULL, 10);
        if (!length || length >= ENTRY_SIZE || entries->count == NODE_MAX_GPUS ||
            (entries->ordinals ? ordinal <= last : !mig && strncmp(list, "GPU-", 4) != 0))
            return false;
        snprintf(entries->items[entries->count++], ENTRY_SIZE, "%.*s", (int)length, list);
        last = ordinal;
    }
    return true;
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
        denied[i] = devices_is_denied(root, "/dev/nvidia", gpus[i].minor);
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

static void list_all(struct entries *entries, int count)
{
    for (; entries->count < count; entries->count++)
        snprintf(entries->items[entries->count], ENTRY_SIZE, "%d", entries->count);
}

/* Returns whether that changes their order. */
static bool apply_order(struct variables *variables, const char *name,
                        const struct planned_gpu gpus[], int count, const struct entries *entries,
                        int numa[])
{
    char list[sizeof entries->items + 1];
    size_t used = 0;
    bool changed = false;
    for (int i = 0, position = 0; i < count; i++) {
        if (!gpus[i].held)
            continue;
        used += snprintf(list + used, sizeof list - used, "%s%s", used ? "," : "",
                         entries->items[gpus[i].entry]);
        changed |= gpus[i].entry != position;
        numa[position++] = gpus[i].numa;
    }
    if (changed)
        variables_set(variables, name, "%s", list);
    return changed;
}

static int find_by_minor(const struct planned_gpu gpus[], int count, int minor)
{
    for (int i = 0; minor >= 0 && i < count; i++)
        if (gpus[i].minor == minor)
            return i;
    return -1;
}

/* Instances have no links to line up, so their order stands. */
static int locate_instances(const struct planned_gpu gpus[], int count,
                            const struct entries *entries, int numa[])
{
    for (int i = 0, minor; i < entries->count; i++) {
        if (devices_find_parent(entries->items[i], &minor, &numa[i]) < 0)
            return 0;
        /* The plan's has been through the site's override. */
        if (find_by_minor(gpus, count, minor) >= 0)
            numa[i] = gpus[find_by_minor(gpus, count, minor)].numa;
    }
    return entries->count;
}

static int order_nvidia(struct variables *variables, const char *root, bool managed,
                        struct planned_gpu gpus[], int count, int numa[])
{
    struct entries entries = {.ordinals = true};
    const char *visible = variables_get(variables, VISIBLE);
    const char *numbering = variables_get(variables, "CUDA_DEVICE_ORDER");
    const char *ids = managed ? variables_get(variables, "SLURM_STEP_GPUS") : visible;
    if (visible && !read_entries(visible, &entries))
        return 0;
    if (visible && strstr(visible, "MIG-"))
        return locate_instances(gpus, count, &entries, numa);
    if ((managed && (!visible || !ids)) ||
        (entries.ordinals && numbering && strcmp(numbering, "PCI_BUS_ID") != 0))
        return 0;
    list_all(&entries, visible ? 0 : count);
    if (find_held(root, ids, gpus, count) != entries.count || !entries.count)
        return 0;
    for (int i = 0; i < count; i++)
        gpus[i].entry = place_in_pci_order(gpus, count, i);
    if (apply_order(variables, VISIBLE, gpus, count, &entries, numa) && entries.ordinals)
        variables_set(variables, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    return entries.count;
}

static bool keeps_all(const char *list, int count)
{
    struct entries entries = {0};
    return read_entries(list, &entries) && entries.ordinals && entries.count >= count &&
           strtol(entries.items[count - 1], NULL, 10) == count - 1;
}

/* Each of these selects from what those before it leave, so the first that is set is the list, and
 * the others must change nothing. Returns its name, or NULL. */
static const char *read_rocm_entries(const struct variables *variables, struct entries *entries)
{
    static const char *const names[] = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", VISIBLE,
                                        "GPU_DEVICE_ORDINAL"};
    const char *name = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        const char *list = variables_get(variables, names[i]);
        if (list && (name ? !keeps_all(list, entries->count)
                          : !read_entries(list, entries) || !entries->count))
            return NULL;
        name = list && !name ? names[i] : name;
    }
    return name ? name : names[1];
}

static int order_amd(struct variables *variables, const char *root, bool managed,
                     struct planned_gpu gpus[], int count, int numa[])
{
    struct entries entries = {0};
    struct rocm_gpus present;
    const char *name = read_rocm_entries(variables, &entries);
    if (!name || (managed && !entries.count))
        return 0;
    devices_list_rocm(root, &present);
    list_all(&entries, entries.count ? 0 : present.count);
    for (int entry = 0; entry < entries.count; entry++) {
        int at = find_by_minor(gpus, count, devices_find_rocm(&present, entries.items[entry]));
        if (at < 0 || gpus[at].held)
            return 0;
        gpus[at].held = true;
        gpus[at].entry = entry;
    }
    apply_order(variables, name, gpus, count, &entries, numa);
    return entries.count;
}

int visible_gpus_order(struct variables *variables, const json_t *kind, int numa[NODE_MAX_GPUS])
{
    struct planned_gpu gpus[NODE_MAX_GPUS] = {0};
    int count = read_planned(json_object_get(kind, "gpus"), gpus);
    const char *root = variables->request->root ? variables->request->root : "";
    bool managed = json_is_true(json_object_get(kind, "managed"));
    if (!count)
        return 0;
    return json_object_get(kind, "amd") ? order_amd(variables, root, managed, gpus, count, numa)
                                        : order_nvidia(variables, root, managed, gpus, count, numa);
}
