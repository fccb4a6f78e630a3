#include "topo/probe/throttle.h"

#include <stdio.h>

#include "topo/base/array.h"
#include "topo/probe/nvml.h"

static int find_device(const struct nvml *nvml, const char *gpu, nvml_device *device)
{
    if (strchr(gpu, ':'))
        return NVML_CALL(nvml, by_bus_id, gpu, device);
    if (*gpu && !gpu[strspn(gpu, "0123456789")])
        return NVML_CALL(nvml, by_index, (unsigned)strtoul(gpu, NULL, 10), device);
    return NVML_CALL(nvml, by_uuid, gpu, device);
}

int gpu_throttle_reasons(const char *gpu, char *text, size_t size)
{
    /* Being idle, or held to clocks that the admin set, is no fault. */
    static const struct {
        unsigned long long bits;
        const char *name;
    } reasons[] = {
        {NVML_THROTTLE_POWER_CAP, "power cap"},
        {NVML_THROTTLE_SOFT_THERMAL | NVML_THROTTLE_HARD_THERMAL, "thermal slowdown"},
        {NVML_THROTTLE_POWER_BRAKE, "power brake"},
        {NVML_THROTTLE_HARDWARE, "hardware slowdown"},
    };
    const struct nvml *nvml = nvml_open();
    nvml_device device;
    unsigned long long bits;
    text[0] = '\0';
    if (!nvml || find_device(nvml, gpu, &device) != NVML_OK ||
        NVML_CALL(nvml, throttling, device, &bits) != NVML_OK)
        return -1;
    int count = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(reasons); i++)
        if (bits & reasons[i].bits)
            snprintf(text + strlen(text), size - strlen(text), "%s%s", count++ ? ", " : "",
                     reasons[i].name);
    return count;
}
