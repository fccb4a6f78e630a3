/* Compiles only if topo/probe/nvml.h agrees with NVIDIA's nvml.h. */
#if __has_include(<nvml.h>)
#include <nvml.h>
#include <stddef.h>

#include "topo/probe/nvml.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
#define SAME_FIELD(ours, field, theirs, their_field)                                               \
    SAME(offsetof(ours, field), offsetof(theirs, their_field));                                    \
    SAME(sizeof((ours *)0)->field, sizeof((theirs *)0)->their_field)

SAME(NVML_OK, (int)NVML_SUCCESS);
SAME(NVML_BAD_ARGUMENT, (int)NVML_ERROR_INVALID_ARGUMENT);
SAME(NVML_UNSUPPORTED, (int)NVML_ERROR_NOT_SUPPORTED);
SAME(NVML_NO_PERMISSION, (int)NVML_ERROR_NO_PERMISSION);
SAME(NVML_NOT_FOUND, (int)NVML_ERROR_NOT_FOUND);
SAME(NVML_NO_DRIVER, (int)NVML_ERROR_DRIVER_NOT_LOADED);
SAME(NVML_LINK_TO_GPU, (int)NVML_NVLINK_DEVICE_TYPE_GPU);
SAME(NVML_LINK_TO_SWITCH, (int)NVML_NVLINK_DEVICE_TYPE_SWITCH);
SAME(NVML_FABRIC_COMPLETED, NVML_GPU_FABRIC_STATE_COMPLETED);
SAME(NVML_SCOPE_NUMA, NVML_AFFINITY_SCOPE_NODE);
SAME(NVML_FIELD_LINK_STATE, NVML_FI_DEV_NVLINK_GET_STATE);
SAME(NVML_FABRIC_VERSION, nvmlGpuFabricInfo_v2);
SAME(NVML_THROTTLE_POWER_CAP, nvmlClocksThrottleReasonSwPowerCap);
SAME(NVML_THROTTLE_HARDWARE, nvmlClocksThrottleReasonHwSlowdown);
SAME(NVML_THROTTLE_SOFT_THERMAL, nvmlClocksThrottleReasonSwThermalSlowdown);
SAME(NVML_THROTTLE_HARD_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(NVML_THROTTLE_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);

SAME(sizeof(struct nvml_pci), sizeof(nvmlPciInfo_t));
SAME_FIELD(struct nvml_pci, device_id, nvmlPciInfo_t, pciDeviceId);
SAME_FIELD(struct nvml_pci, bus_id, nvmlPciInfo_t, busId);
SAME_FIELD(struct nvml_fabric, version, nvmlGpuFabricInfoV_t, version);
SAME_FIELD(struct nvml_fabric, cluster_uuid, nvmlGpuFabricInfoV_t, clusterUuid);
SAME_FIELD(struct nvml_fabric, status, nvmlGpuFabricInfoV_t, status);
SAME_FIELD(struct nvml_fabric, clique, nvmlGpuFabricInfoV_t, cliqueId);
SAME_FIELD(struct nvml_fabric, state, nvmlGpuFabricInfoV_t, state);
SAME(sizeof(struct nvml_field), sizeof(nvmlFieldValue_t));
SAME_FIELD(struct nvml_field, id, nvmlFieldValue_t, fieldId);
SAME_FIELD(struct nvml_field, scope, nvmlFieldValue_t, scopeId);
SAME_FIELD(struct nvml_field, status, nvmlFieldValue_t, nvmlReturn);
SAME_FIELD(struct nvml_field, value.number, nvmlFieldValue_t, value.uiVal);

/* Each signature must be the same type, but for the names of the structs. */
#define nvml_pci nvmlPciInfo_st
#define nvml_field nvmlFieldValue_st
#define X(member, symbol, ...)                                                                     \
    _Static_assert(                                                                                \
        __builtin_types_compatible_p(__typeof__(symbol), nvmlReturn_t(__VA_ARGS__)) ||             \
            (__builtin_types_compatible_p(int(__VA_ARGS__),                                        \
                                          int(nvml_device, struct nvml_fabric *)) &&               \
             __builtin_types_compatible_p(__typeof__(symbol),                                      \
                                          nvmlReturn_t(nvml_device, nvmlGpuFabricInfoV_t *))),     \
        #symbol);
NVML_FUNCTIONS(X)
#endif
