#include "launcher/binding/devices.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "topo/base/array.h"
#include "topo/probe/nvml.h"

bool devices_is_denied(const char *root, const char *path, int minor)
{
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s%d", root, path, minor);
    return minor >= 0 && access(whole, R_OK) < 0 && errno != ENOENT;
}

/* A node without SIMDs is a CPU. */
static void read_kfd_node(FILE *in, const char *root, struct rocm_gpus *gpus)
{
    char key[64], text[32];
    uint64_t simds = 0, minor = 0, id = 0;
    while (fscanf(in, "%63s %31s", key, text) == 2) {
        uint64_t value = strtoull(text, NULL, 10);
        simds = strcmp(key, "simd_count") ? simds : value;
        minor = strcmp(key, "drm_render_minor") ? minor : value;
        id = strcmp(key, "unique_id") ? id : value;
    }
    if (simds && minor <= INT_MAX && !devices_is_denied(root, "/dev/dri/renderD", (int)minor)) {
        gpus->minors[gpus->count] = (int)minor;
        gpus->ids[gpus->count++] = id;
    }
}

void devices_list_rocm(const char *root, struct rocm_gpus *gpus)
{
    gpus->count = 0;
    for (int node = 0; node < NODE_MAX_NUMA && gpus->count < NODE_MAX_GPUS; node++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/sys/class/kfd/kfd/topology/nodes/%d/properties", root,
                 node);
        FILE *in = fopen(path, "re");
        if (!in && errno == ENOENT)
            break;
        if (in) {
            read_kfd_node(in, root, gpus);
            fclose(in);
        }
    }
}

int devices_find_rocm(const struct rocm_gpus *gpus, const char *entry)
{
    bool by_id = !strncmp(entry, "GPU-", 4);
    uint64_t number = by_id ? strtoull(entry + 4, NULL, 16) : strtoull(entry, NULL, 10);
    for (int i = 0; i < gpus->count; i++)
        if (by_id ? number && gpus->ids[i] == number : number == (uint64_t)i)
            return gpus->minors[i];
    return -1;
}

static int find_handle(const struct nvml *nvml, const char *entry, nvml_device *device)
{
    char uuid[64];
    nvml_device instance;
    if (isdigit((unsigned char)*entry))
        return NVML_CALL(nvml, by_index, (unsigned)strtoul(entry, NULL, 10), device);
    /* Before driver 470, an instance is "MIG-GPU-UUID/1/0". */
    entry += strncmp(entry, "MIG-GPU-", 8) ? 0 : 4;
    snprintf(uuid, sizeof uuid, "%.*s", (int)strcspn(entry, "/"), entry);
    if (strncmp(uuid, "MIG-", 4) != 0)
        return NVML_CALL(nvml, by_uuid, uuid, device);
    int status = NVML_CALL(nvml, by_uuid, uuid, &instance);
    return status == NVML_OK ? NVML_CALL(nvml, mig_parent, instance, device) : status;
}

int devices_find_parent(const char *entry, int *minor, int *numa)
{
    const struct nvml *nvml = nvml_open();
    nvml_device device;
    unsigned number;
    if (!nvml || find_handle(nvml, entry, &device) != NVML_OK ||
        NVML_CALL(nvml, minor_number, device, &number) != NVML_OK)
        return -1;
    *minor = (int)number;
    *numa = nvml_numa(nvml, device);
    return 0;
}
