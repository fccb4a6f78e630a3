#include "runtime/telemetry/recording/gpu.h"

#include <stdlib.h>
#include <string.h>

#include "topo/base/array.h"
#include "topo/node/throttle.h"

static long local_rank(int otherwise)
{
    static const char *const variables[] = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                                            "MPI_LOCALRANKID", "SLURM_LOCALID"};
    for (size_t i = 0; i < ARRAY_LENGTH(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value)
            return strtol(value, NULL, 10);
    }
    return otherwise;
}

void gpu_identify(struct record *record, int place_on_host)
{
    const char *name = getenv("CUDA_VISIBLE_DEVICES");
    long index = name && strchr(name, ',') ? local_rank(place_on_host) : 0;
    for (; name && index > 0; index--)
        if ((name = strchr(name, ',')))
            name++;
    /* "-1" and "NoDevFiles" are common ways to hide all GPUs. */
    if (name && index == 0 && *name != '-' && *name != 'N')
        copy_printable(record->gpu, MIN(sizeof record->gpu, strcspn(name, ",") + 1), name);
}

void gpu_observe(struct record *record)
{
    /* CUDA and NVML number GPUs differently, so only a UUID will do. */
    char reasons[sizeof record->throttling];
    if (strncmp(record->gpu, "GPU-", 4) == 0 &&
        gpu_throttle_reasons(record->gpu, reasons, sizeof reasons) > 0)
        copy_printable(record->throttling, sizeof record->throttling, reasons);
}
