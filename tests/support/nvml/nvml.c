/* A stand-in for libnvidia-ml.so.1. NVML_STANDIN holds the GPUs, or if it starts with a slash, the
 * path of a file that does; there %h is SLURMD_NODENAME, or else the host's name. Without it, or
 * without that file, there is no driver. Each line, or part between semicolons, is one GPU:
 *
 *   bus=0000:18:00.0 uuid=GPU-a numa=0 switch=18 peers=1,1,2 cluster=7 clique=32766 throttle=0x40
 *
 * Every key is optional. `switch` counts links to NVSwitches, and `peers` has a GPU's position for
 * each direct link. `cluster` fills the cluster UUID's bytes, and `state` is the fabric's state.
 * `denied=1` is a GPU that the cgroup refuses, and `old=1` one whose driver cannot tell what is at
 * the end of a link. From `sm=90` on, only a field tells a link's state. Its MIG instances are all
 * that are called MIG-POSITION-ANYTHING. */
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "topo/probe/nvml.h"

#define MAX_GPUS 64
#define MAX_LINKS 18

#define X(member, symbol, ...) __attribute__((visibility("default"))) int symbol(__VA_ARGS__);
NVML_FUNCTIONS(X)
#undef X

struct nvmlDevice_st {
    char bus_id[32], uuid[64];
    unsigned numa, switch_links, peer_count, peers[MAX_LINKS], cluster, clique, state;
    unsigned throttle, denied, old, sm;
};

static struct nvmlDevice_st gpus[MAX_GPUS];
static struct nvmlDevice_st instances[MAX_GPUS]; /* one handle for all of a GPU's */
static unsigned gpu_count;

static void read_setting(nvml_device gpu, const char *key, char *value)
{
    const struct {
        const char *key;
        unsigned *number;
    } numbers[] = {{"numa", &gpu->numa},
                   {"switch", &gpu->switch_links},
                   {"cluster", &gpu->cluster},
                   {"clique", &gpu->clique},
                   {"state", &gpu->state},
                   {"throttle", &gpu->throttle},
                   {"denied", &gpu->denied},
                   {"old", &gpu->old},
                   {"sm", &gpu->sm}};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (!strcmp(key, numbers[i].key))
            *numbers[i].number = strtoul(value, NULL, 0);
    if (!strcmp(key, "bus"))
        snprintf(gpu->bus_id, sizeof gpu->bus_id, "0000%s", value);
    if (!strcmp(key, "uuid"))
        snprintf(gpu->uuid, sizeof gpu->uuid, "%s", value);
    while (!strcmp(key, "peers") && value && gpu->peer_count < MAX_LINKS)
        gpu->peers[gpu->peer_count++] = strtoul(strsep(&value, ","), NULL, 10) % MAX_GPUS;
}

static void read_gpu(char *line, const char *host)
{
    nvml_device gpu = &gpus[gpu_count];
    snprintf(gpu->bus_id, sizeof gpu->bus_id, "00000000:%02X:00.0", 0x10 + gpu_count);
    snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%.40s-%u", host, gpu_count);
    gpu->state = NVML_FABRIC_COMPLETED;
    gpu_count++;
    for (char *word; (word = strsep(&line, " \t"));) {
        const char *key = strsep(&word, "=");
        if (word)
            read_setting(gpu, key, word);
    }
}

static void read_file(const char *pattern, const char *host, char *text, size_t size)
{
    char path[PATH_MAX];
    const char *mark = strstr(pattern, "%h");
    if (mark)
        snprintf(path, sizeof path, "%.*s%s%s", (int)(mark - pattern), pattern, host, mark + 2);
    FILE *in = fopen(mark ? path : pattern, "re");
    text[in ? fread(text, 1, size - 1, in) : 0] = '\0';
    if (in)
        fclose(in);
}

int nvmlInit_v2(void)
{
    const char *setting = getenv("NVML_STANDIN"), *host = getenv("SLURMD_NODENAME");
    char text[16384] = "", own_name[HOST_NAME_MAX + 1] = "", *rest;
    if (gpu_count > 0)
        return NVML_OK;
    gethostname(own_name, sizeof own_name - 1);
    host = host ? host : own_name;
    if (setting && setting[0] == '/')
        read_file(setting, host, text, sizeof text);
    else if (setting)
        snprintf(text, sizeof text, "%s", setting);
    for (char *line = strtok_r(text, ";\n", &rest); line && gpu_count < MAX_GPUS;
         line = strtok_r(NULL, ";\n", &rest))
        read_gpu(line, host);
    return gpu_count > 0 ? NVML_OK : NVML_NO_DRIVER;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = gpu_count;
    return NVML_OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, nvml_device *device)
{
    if (index >= gpu_count)
        return NVML_BAD_ARGUMENT;
    *device = &gpus[index];
    return gpus[index].denied ? NVML_NO_PERMISSION : NVML_OK;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, nvml_device *device)
{
    if (!strncmp(uuid, "MIG-", 4) && strtoul(uuid + 4, NULL, 10) < gpu_count) {
        *device = &instances[strtoul(uuid + 4, NULL, 10)];
        return NVML_OK;
    }
    for (unsigned i = 0; i < gpu_count; i++)
        if (!strcmp(gpus[i].uuid, uuid))
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    return NVML_NOT_FOUND;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvml_device *device)
{
    for (unsigned i = 0; i < gpu_count; i++)
        if (!strcasecmp(gpus[i].bus_id, bus_id) || !strcasecmp(gpus[i].bus_id + 4, bus_id))
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    return NVML_NOT_FOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvml_device instance, nvml_device *device)
{
    for (unsigned i = 0; i < gpu_count; i++)
        if (instance == &instances[i])
            return nvmlDeviceGetHandleByIndex_v2(i, device);
    return NVML_BAD_ARGUMENT;
}

int nvmlDeviceGetUUID(nvml_device device, char *text, unsigned size)
{
    snprintf(text, size, "%s", device->uuid);
    return NVML_OK;
}

int nvmlDeviceGetName(nvml_device device, char *text, unsigned size)
{
    (void)device;
    snprintf(text, size, "Stand-in GPU");
    return NVML_OK;
}

/* Reversed, so that nothing can take a minor number for an index. */
int nvmlDeviceGetMinorNumber(nvml_device device, unsigned *minor)
{
    *minor = gpu_count - 1 - (unsigned)(device - gpus);
    return NVML_OK;
}

int nvmlDeviceGetPciInfo_v3(nvml_device device, struct nvml_pci *pci)
{
    *pci = (struct nvml_pci){.device_id = 0x233010de};
    memcpy(pci->bus_id, device->bus_id, sizeof pci->bus_id);
    return NVML_OK;
}

int nvmlDeviceGetMemoryAffinity(nvml_device device, unsigned size, unsigned long *set,
                                unsigned scope)
{
    if (scope != NVML_SCOPE_NUMA || device->numa >= size * LONG_WIDTH)
        return NVML_BAD_ARGUMENT;
    memset(set, 0, size * sizeof *set);
    set[device->numa / LONG_WIDTH] = 1UL << device->numa % LONG_WIDTH;
    return NVML_OK;
}

int nvmlDeviceGetNvLinkState(nvml_device device, unsigned link, unsigned *up)
{
    if (device->sm >= 90)
        return NVML_UNSUPPORTED;
    *up = link < device->peer_count + device->switch_links;
    return link < MAX_LINKS ? NVML_OK : NVML_BAD_ARGUMENT;
}

int nvmlDeviceGetCudaComputeCapability(nvml_device device, int *major, int *minor)
{
    *major = device->sm ? (int)device->sm / 10 : 8;
    *minor = (int)device->sm % 10;
    return NVML_OK;
}

int nvmlDeviceGetFieldValues(nvml_device device, int count, struct nvml_field *fields)
{
    for (struct nvml_field *field = fields; field < fields + count; field++) {
        bool known = field->id == NVML_FIELD_LINK_STATE && device->sm >= 90;
        field->status = !known                     ? NVML_UNSUPPORTED
                        : field->scope < MAX_LINKS ? NVML_OK
                                                   : NVML_BAD_ARGUMENT;
        field->value.number = field->scope < device->peer_count + device->switch_links;
    }
    return NVML_OK;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(nvml_device device, unsigned link, unsigned *kind)
{
    *kind = link < device->peer_count ? NVML_LINK_TO_GPU : NVML_LINK_TO_SWITCH;
    return device->old ? NVML_UNSUPPORTED : NVML_OK;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(nvml_device device, unsigned link, struct nvml_pci *pci)
{
    if (link < device->peer_count)
        return nvmlDeviceGetPciInfo_v3(&gpus[device->peers[link]], pci);
    *pci = (struct nvml_pci){.device_id = 0x22a310de, .bus_id = "FFFFFFFF:FF:FF.0"};
    return NVML_OK;
}

int nvmlDeviceGetGpuFabricInfoV(nvml_device device, struct nvml_fabric *fabric)
{
    if (fabric->version != NVML_FABRIC_VERSION)
        return NVML_BAD_ARGUMENT;
    *fabric =
        (struct nvml_fabric){NVML_FABRIC_VERSION, .clique = device->clique, .state = device->state};
    memset(fabric->cluster_uuid, (int)device->cluster, sizeof fabric->cluster_uuid);
    return NVML_OK;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(nvml_device device, unsigned long long *reasons)
{
    *reasons = device->throttle;
    return NVML_OK;
}
