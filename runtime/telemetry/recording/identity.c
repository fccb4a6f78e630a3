#include "runtime/telemetry/recording/identity.h"

#include <dlfcn.h>
#include <unistd.h>

#include "runtime/telemetry/recording/nic_rating.h"
#include "topo/base/array.h"
#include "topo/base/netif.h"
#include "topo/base/recording.h"
#include "topo/probe/throttle.h"

int identity_number(const char *const variables[], int otherwise)
{
    for (; *variables; variables++) {
        char *end, *text = getenv(*variables);
        long number = text ? strtol(text, &end, 10) : -1;
        if (number >= 0 && number < MOST_RANKS && end != text)
            return (int)number;
    }
    return otherwise;
}

int identity_local_rank(int otherwise)
{
    static const char *const variables[] = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                                            "MPI_LOCALRANKID", "SLURM_LOCALID", NULL};
    return identity_number(variables, otherwise);
}

/* The launcher writes "=DEVICE:PORT,...". Any other form may be a prefix or an exclusion. */
static void take_nccl_devices(struct location *location)
{
    const char *list = getenv("NCCL_IB_HCA");
    for (const char *at = list && *list == '=' ? list : "";
         *at && location->rail_count < MAX_RAILS;) {
        struct location_rail *rail = &location->rails[location->rail_count++];
        int length = (int)strcspn(++at, ":,");
        snprintf(rail->device, sizeof rail->device, "%.*s", length, at);
        rail->port = at[length] == ':' ? (int)strtol(at + length + 1, NULL, 10) : 1;
        at += strcspn(at, ",");
    }
}

static void take_interfaces(struct location *location)
{
    struct netif_list netifs = {0};
    netif_list_live(&netifs, getenv(NICS_VARIABLE));
    for (int i = 0; i < netifs.count && location->rail_count < MAX_RAILS; i++) {
        const struct netif *netif = &netifs.items[i];
        bool is_rail = netif->chosen;
        for (int j = 0; j < netifs.count; j++)
            if (strcmp(netifs.items[j].name, netif->name) == 0)
                is_rail &= j >= i && (netif->named || !netifs.items[j].management);
        if (is_rail)
            snprintf(location->rails[location->rail_count++].interface, NIC_NAME_SIZE, "%s",
                     netif->name);
    }
    free(netifs.items);
}

void identity_location(struct location *location)
{
    const char *plan = getenv(LOCATION_VARIABLE);
    location_init(location);
    if (plan)
        location_decode(location, plan, NULL);
    if (location->rail_count == 0)
        take_nccl_devices(location);
    if (location->rail_count == 0)
        take_interfaces(location);
}

/* ---- The GPU ---- */

/* Only a driver that the program has loaded is asked, and it is never started for us. */
static void *driver_function(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? dlsym(driver, name) : NULL;
}

int identity_current_gpu(void)
{
    int (*get_device)(int *) = driver_function("cuCtxGetDevice");
    int ordinal;
    return get_device && get_device(&ordinal) == 0 ? ordinal : -1;
}

static void name_gpu(struct record *record, int local_rank)
{
    const char *name = getenv("CUDA_VISIBLE_DEVICES");
    int index = record->gpu_ordinal = identity_current_gpu();
    if (!name && index >= 0)
        snprintf(record->gpu, sizeof record->gpu, "%d", index);
    if (name && index < 0)
        index = record->gpu_ordinal = strchr(name, ',') ? local_rank : 0;
    for (; name && index > 0; index--)
        if ((name = strchr(name, ',')))
            name++;
    /* "-1" and "NoDevFiles" are common ways to hide all GPUs. */
    if (name && index == 0 && *name != '-' && *name != 'N')
        copy_printable(record->gpu, MIN(sizeof record->gpu, strcspn(name, ",") + 1), name);
}

/* CUDA and NVML number GPUs differently, so only a UUID or a PCI address will do. */
void identity_observe_gpu(struct record *record)
{
    char reasons[sizeof record->throttling], address[32];
    const char *gpu = record->gpu;
    if (strncmp(gpu, "GPU-", 4) != 0) {
        int (*get_address)(char *, int, int) = *gpu ? driver_function("cuDeviceGetPCIBusId") : NULL;
        if (!get_address || get_address(address, sizeof address, record->gpu_ordinal) != 0)
            return;
        gpu = address;
    }
    if (gpu_throttle_reasons(gpu, reasons, sizeof reasons) > 0)
        copy_printable(record->throttling, sizeof record->throttling, reasons);
}

/* ---- The record ---- */

void identity_init(struct record *record, int rank, int local_rank, const struct location *location)
{
    struct host_layout layout = layout_decode(getenv(LAYOUT_VARIABLE));
    *record = (struct record){
        .rank = rank,
        .pid = getpid(),
        .leaf = MAX(-1, location->leaf),
        .place = layout.place,
        .stage = layout.stages ? rank / layout.stage_stride % layout.stages : -1,
    };
    copy_printable(record->host, sizeof record->host, location->host);
    name_gpu(record, local_rank);
    for (int rail = 0; rail < location->rail_count; rail++)
        record->host_rate += nic_rating(&location->rails[rail]);
}
