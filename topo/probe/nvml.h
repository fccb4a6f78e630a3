/* The part of NVML that we call, declared here so that building needs no NVIDIA header. A test
 * compares it with nvml.h. */
#ifndef TOPO_PROBE_NVML_H
#define TOPO_PROBE_NVML_H

enum {
    NVML_OK = 0,
    NVML_BAD_ARGUMENT = 2,
    NVML_UNSUPPORTED = 3,
    NVML_NO_PERMISSION = 4,
    NVML_NOT_FOUND = 6,
    NVML_NO_DRIVER = 9,

    NVML_LINK_TO_GPU = 0,
    NVML_LINK_TO_SWITCH = 2,
    NVML_FABRIC_COMPLETED = 3,
    NVML_SCOPE_NUMA = 0,
    NVML_FIELD_LINK_STATE = 165,
};

#define NVML_THROTTLE_POWER_CAP 0x04ULL
#define NVML_THROTTLE_HARDWARE 0x08ULL
#define NVML_THROTTLE_SOFT_THERMAL 0x20ULL
#define NVML_THROTTLE_HARD_THERMAL 0x40ULL
#define NVML_THROTTLE_POWER_BRAKE 0x80ULL

typedef struct nvmlDevice_st *nvml_device;

struct nvml_pci {
    char short_bus_id[16];
    unsigned domain, bus, device;
    unsigned device_id; /* with the vendor in its low half */
    unsigned subsystem_id;
    char bus_id[32];
};

struct nvml_fabric {
    unsigned version;
    unsigned char cluster_uuid[16];
    int status;
    unsigned clique;
    unsigned char state;
    unsigned health;
};

struct nvml_field {
    unsigned id, scope;
    long long timestamp, latency;
    int type, status;
    union {
        unsigned number;
        unsigned long long widest;
    } value;
};

#define NVML_FABRIC_VERSION ((unsigned)sizeof(struct nvml_fabric) | 2U << 24)

/* X(member, symbol, parameters...). Each returns NVML_OK or an error. */
#define NVML_FUNCTIONS(X)                                                                          \
    X(init, nvmlInit_v2, void)                                                                     \
    X(count, nvmlDeviceGetCount_v2, unsigned *)                                                    \
    X(by_index, nvmlDeviceGetHandleByIndex_v2, unsigned, nvml_device *)                            \
    X(by_uuid, nvmlDeviceGetHandleByUUID, const char *, nvml_device *)                             \
    X(by_bus_id, nvmlDeviceGetHandleByPciBusId_v2, const char *, nvml_device *)                    \
    X(mig_parent, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, nvml_device, nvml_device *)        \
    X(uuid, nvmlDeviceGetUUID, nvml_device, char *, unsigned)                                      \
    X(name, nvmlDeviceGetName, nvml_device, char *, unsigned)                                      \
    X(minor_number, nvmlDeviceGetMinorNumber, nvml_device, unsigned *)                             \
    X(pci, nvmlDeviceGetPciInfo_v3, nvml_device, struct nvml_pci *)                                \
    X(memory_affinity, nvmlDeviceGetMemoryAffinity, nvml_device, unsigned, unsigned long *,        \
      unsigned)                                                                                    \
    X(capability, nvmlDeviceGetCudaComputeCapability, nvml_device, int *, int *)                   \
    X(fields, nvmlDeviceGetFieldValues, nvml_device, int, struct nvml_field *)                     \
    X(link_state, nvmlDeviceGetNvLinkState, nvml_device, unsigned, unsigned *)                     \
    X(link_kind, nvmlDeviceGetNvLinkRemoteDeviceType, nvml_device, unsigned, unsigned *)           \
    X(link_peer, nvmlDeviceGetNvLinkRemotePciInfo_v2, nvml_device, unsigned, struct nvml_pci *)    \
    X(fabric, nvmlDeviceGetGpuFabricInfoV, nvml_device, struct nvml_fabric *)                      \
    X(throttling, nvmlDeviceGetCurrentClocksThrottleReasons, nvml_device, unsigned long long *)

struct nvml {
#define X(member, symbol, ...) int (*member)(__VA_ARGS__);
    NVML_FUNCTIONS(X)
#undef X
};

/* Loads and starts NVML once. NULL where there is no library or no driver. */
const struct nvml *nvml_open(void);

/* The first NUMA node that is near a GPU, or -1. */
int nvml_numa(const struct nvml *nvml, nvml_device device);

/* Calls a function that an old driver may lack. */
#define NVML_CALL(nvml, member, ...)                                                               \
    ((nvml)->member ? (nvml)->member(__VA_ARGS__) : NVML_UNSUPPORTED)

#endif
