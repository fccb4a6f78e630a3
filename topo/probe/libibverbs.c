#include "topo/probe/libibverbs.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define LIBRARY_NAME "libibverbs.so.1"

struct verbs_library ibv;
static struct error failure;

static void *find(void *library, const char *symbol, bool required)
{
    void *function = dlsym(library, symbol);
    if (!function && required)
        error_format(&failure, LIBRARY_NAME " lacks %s; install rdma-core 32 or later", symbol);
    return function;
}

/* Only a ConnectX tells, and only to a firmware command: QUERY_HCA_VPORT_CONTEXT has the mask. */
static unsigned ask_firmware(void *mlx5, struct ibv_device *device, int port)
{
    enum {
        WITH_COMMANDS = 1,
        MASK_AT = 98
    };
    struct {
        uint32_t flags;
        uint64_t extensions;
    } wanted = {WITH_COMMANDS, 0};
    bool (*is_supported)(struct ibv_device *) = dlsym(mlx5, "mlx5dv_is_supported");
    struct ibv_context *(*open)(struct ibv_device *, void *) = dlsym(mlx5, "mlx5dv_open_device");
    int (*run)(struct ibv_context *, const void *, size_t, void *, size_t) =
        dlsym(mlx5, "mlx5dv_devx_general_cmd");
    struct ibv_context *context =
        is_supported && open && run && is_supported(device) ? open(device, &wanted) : NULL;
    if (!context)
        return 0;
    _Alignas(uint32_t) uint8_t query[16] = {0x07, 0x62, [9] = port & 0xf}, answer[528] = {0};
    int status = run(context, query, sizeof query, answer, sizeof answer);
    ibv.close_device(context);
    return status == 0 ? answer[MASK_AT] << 8 | answer[MASK_AT + 1] : 0;
}

static unsigned adaptive_levels(struct ibv_device *device, int port)
{
    /* libibverbs has loaded it, if it drives the device. */
    void *mlx5 = dlopen("libmlx5.so.1", RTLD_NOW | RTLD_NOLOAD);
    unsigned levels = mlx5 ? ask_firmware(mlx5, device, port) : 0;
    if (mlx5)
        dlclose(mlx5);
    return levels;
}

static void load(void)
{
    void *library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        error_format(&failure, "%s", dlerror());
        return;
    }
#define X(member, symbol, required) ibv.member = find(library, #symbol, required);
    LIBRARY_FUNCTIONS(X)
#undef X
    ibv.adaptive_levels = adaptive_levels;
}

int verbs_library_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return failure.text[0] ? error_set(error, "%s", failure.text) : 0;
}

uint32_t verbs_port_mbit(const struct ibv_device *device, int port)
{
    char path[PATH_MAX], line[64] = "", *end;
    snprintf(path, sizeof path, "%s/ports/%d/rate", device->ibdev_path, port);
    FILE *file = fopen(path, "re");
    bool read = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    /* Not strtod(), which would follow the program's locale. */
    long whole = strtol(line, &end, 10);
    return read ? (uint32_t)(whole * 1000 + (*end == '.' ? (end[1] - '0') * 100 : 0)) : 0;
}
