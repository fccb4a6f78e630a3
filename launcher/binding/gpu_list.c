#include "launcher/binding/gpu_list.h"

#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/probe/nvml.h"

#define VISIBLE "CUDA_VISIBLE_DEVICES"
#define ID_SIZE sizeof((struct gpu *)0)->uuid

static const char *bus_id_at(const json_t *gpus, size_t position)
{
    const char *bus_id = json_string_value(json_array_get(json_array_get(gpus, position), 1));
    return bus_id ? bus_id : "";
}

/* The driver's files answer in microseconds, and NVML must first start, in every task. */
static bool uuids_from_driver(const char *root, const json_t *gpus, char ids[][ID_SIZE])
{
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/proc/driver/nvidia/gpus/%s/information", root ? root : "",
                 bus_id_at(gpus, i));
        char *text = file_read_text(path, 1 << 16, NULL, NULL);
        const char *line = text ? strstr(text, "GPU UUID:") : NULL;
        bool found = line && sscanf(line, "GPU UUID: %47s", ids[i]) == 1 &&
                     !strncmp(ids[i], "GPU-", 4) && !strchr(ids[i], '?');
        free(text);
        if (!found)
            return false;
    }
    return true;
}

static bool uuids_from_nvml(const json_t *gpus, char ids[][ID_SIZE])
{
    const struct nvml *nvml = nvml_open();
    for (size_t i = 0; nvml && i < json_array_size(gpus); i++) {
        nvml_device device = NULL;
        if (NVML_CALL(nvml, by_bus_id, bus_id_at(gpus, i), &device) != NVML_OK ||
            NVML_CALL(nvml, uuid, device, ids[i], ID_SIZE) != NVML_OK)
            return false;
    }
    return nvml != NULL;
}

static size_t count_entries(const char *list)
{
    size_t count = *list != '\0';
    for (; *list; list++)
        count += *list == ',';
    return count;
}

static int compare_ordinals(const void *left, const void *right)
{
    long a = *(const long *)left, b = *(const long *)right;
    return (a > b) - (a < b);
}

/* Without UUIDs, the task's own ordinals are reordered. They mean the same only in PCI order. */
static bool ordinals_in_order(const char *visible, const json_t *gpus, char ids[][ID_SIZE])
{
    size_t count = json_array_size(gpus);
    long ordinals[NODE_MAX_GPUS];
    if (visible && visible[strspn(visible, "0123456789,")])
        return false;
    for (size_t i = 0; i < count; i++) {
        ordinals[i] = visible ? strtol(visible, NULL, 10) : (long)i;
        if (visible && i + 1 < count)
            visible += strcspn(visible, ",") + 1;
    }
    qsort(ordinals, count, sizeof *ordinals, compare_ordinals);
    for (size_t i = 0; i < count; i++) {
        size_t index = json_integer_value(json_array_get(json_array_get(gpus, i), 0));
        if (index >= count)
            return false;
        snprintf(ids[i], ID_SIZE, "%ld", ordinals[index]);
    }
    return true;
}

bool gpu_list_set(struct variables *variables, const json_t *gpus)
{
    char ids[NODE_MAX_GPUS][ID_SIZE], list[sizeof ids + 1];
    const char *visible = variables_get(variables, VISIBLE);
    size_t count = json_array_size(gpus), used = 0;
    if (!count || count > NODE_MAX_GPUS ||
        (visible && (count_entries(visible) != count || strstr(visible, "MIG-"))))
        return false;
    if (!uuids_from_driver(variables->request->root, gpus, ids) && !uuids_from_nvml(gpus, ids)) {
        const char *numbering = variables_get(variables, "CUDA_DEVICE_ORDER");
        if ((numbering && strcmp(numbering, "PCI_BUS_ID") != 0) ||
            !ordinals_in_order(visible, gpus, ids))
            return false;
        variables_set(variables, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    }
    for (size_t i = 0; i < count; i++)
        used += snprintf(list + used, sizeof list - used, "%s%s", i ? "," : "", ids[i]);
    variables_set(variables, VISIBLE, "%s", list);
    return true;
}
