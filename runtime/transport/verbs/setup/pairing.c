#include "runtime/transport/verbs/setup/pairing.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "topo/base/array.h"
#include "topo/node/pci.h"

static unsigned read_id(const char *device, const char *name)
{
    char path[PATH_MAX], line[32] = "";
    snprintf(path, sizeof path, "%s/%s", device, name);
    FILE *file = fopen(path, "re");
    bool read = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    return read ? (unsigned)strtoul(line, NULL, 16) : 0;
}

/* How many bridges are above both devices, from the host's own down. */
static int count_common_bridges(const char *gpu, const struct rdma_port *port)
{
    char place[PATH_MAX];
    const char *bus = strstr(gpu, "/devices/pci");
    int count = 0;
    if (!bus || !realpath(port->context->device->ibdev_path, place))
        return 0;
    for (size_t i = 0; gpu[i] && gpu[i] == place[i]; i++)
        count += gpu[i] == '/' && gpu + i > bus + strlen("/devices");
    return count;
}

/* Marks the ports that are nearest to a GPU. Returns whether any is near it at all. */
static bool mark_nearest(const char *gpu, const struct rdma_port *ports, int count, bool *marked)
{
    uint32_t fastest = 0;
    int nearest = 0, nearness[count];
    for (int i = 0; i < count; i++)
        fastest = ports[i].context ? MAX(fastest, ports[i].mbit) : fastest;
    for (int i = 0; i < count; i++) {
        bool fast = ports[i].context && ports[i].mbit >= fastest / 2;
        nearness[i] = fast ? count_common_bridges(gpu, &ports[i]) : 0;
        nearest = MAX(nearest, nearness[i]);
    }
    for (int i = 0; i < count; i++)
        marked[i] |= nearness[i] == nearest;
    return nearest > 0;
}

/* sysfs is where libibverbs has found it. */
static int list_pci_devices(const struct rdma_port *ports, glob_t *found)
{
    char pattern[PATH_MAX];
    while (!ports->context)
        ports++;
    const char *path = ports->context->device->ibdev_path;
    const char *class = strstr(path, "/class/infiniband/");
    if (!class)
        return -1;
    snprintf(pattern, sizeof pattern, "%.*s/bus/pci/devices/*", (int)(class - path), path);
    return glob(pattern, GLOB_NOSORT, NULL, found);
}

void pairing_keep_near_gpus(const struct rdma_port *ports, int count, struct netif_list *list)
{
    glob_t found = {0};
    bool *marked = calloc(count, sizeof *marked);
    bool all_near = marked && list_pci_devices(ports, &found) == 0;
    int gpus = 0;
    for (size_t i = 0; all_near && i < found.gl_pathc; i++) {
        char place[PATH_MAX];
        const char *device = found.gl_pathv[i];
        if (!device_is_gpu(read_id(device, "class") >> 8, read_id(device, "vendor")))
            continue;
        gpus++;
        all_near = realpath(device, place) && mark_nearest(place, ports, count, marked);
    }
    for (int i = 0, entry = 0; all_near && gpus > 0 && i < count; i++)
        if (ports[i].context)
            list->items[entry++].chosen = marked[i];
    globfree(&found);
    free(marked);
}
