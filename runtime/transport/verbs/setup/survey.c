#include "runtime/transport/verbs/setup/survey.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "runtime/transport/fabric.h"
#include "runtime/transport/verbs/setup/pairing.h"
#include "topo/base/array.h"

static int port_count(const struct ibv_device *device)
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/ports/*", device->ibdev_path);
    int count = glob(pattern, GLOB_NOSORT, NULL, &found) == 0 ? (int)found.gl_pathc : 1;
    globfree(&found);
    return count;
}

static void find_place(const struct ibv_device *device, char place[PATH_MAX])
{
    if (!realpath(device->ibdev_path, place))
        snprintf(place, PATH_MAX, "%s", device->name);
}

/* Like hosts agree on the PCI order of their devices, though not always on the names. */
static int compare_places(const void *left, const void *right)
{
    char a[PATH_MAX], b[PATH_MAX];
    find_place(*(struct ibv_device *const *)left, a);
    find_place(*(struct ibv_device *const *)right, b);
    return strcmp(a, b);
}

static bool try_port(struct survey *survey, int slot, struct ibv_device *device, int number,
                     const char *interface)
{
    struct port_request wanted = {
        .filter = getenv(NICS_VARIABLE), .interface = interface, .site = &survey->site};
    struct error error;
    enum port_status status = rdma_port_open(&survey->ports[slot], device, number, &wanted, &error);
    if (status == PORT_BROKEN && !survey->trouble.text[0])
        survey->trouble = error;
    return status == PORT_OPEN;
}

static int open_all(struct survey *survey, struct ibv_device **devices)
{
    int opened = 0;
    for (; *devices; devices++)
        for (int number = 1, last = port_count(*devices); number <= last; number++)
            opened += opened < survey->slots && try_port(survey, opened, *devices, number, "");
    return opened;
}

static bool open_by_interface(struct survey *survey, int rail, const char *interface,
                              struct ibv_device **devices)
{
    for (; *devices && *interface; devices++)
        for (int number = 1, last = port_count(*devices); number <= last; number++)
            if (try_port(survey, rail, *devices, number, interface))
                return true;
    return false;
}

static bool open_planned(struct survey *survey, int rail, const struct location_rail *planned,
                         struct ibv_device **devices)
{
    if (!planned->device[0])
        return open_by_interface(survey, rail, planned->interface, devices);
    while (*devices && strcmp((*devices)->name, planned->device) != 0)
        devices++;
    if (!*devices) {
        if (!survey->trouble.text[0])
            error_format(&survey->trouble, "libibverbs does not find the planned device %s",
                         planned->device);
        return false;
    }
    int number = MAX(planned->port, 1);
    return (planned->interface[0] &&
            try_port(survey, rail, *devices, number, planned->interface)) ||
           try_port(survey, rail, *devices, number, "");
}

static enum transport_outcome explain_nothing(const struct survey *survey, int devices,
                                              struct error *cause)
{
    if (survey->trouble.text[0]) {
        *cause = survey->trouble;
        return TRANSPORT_UNUSABLE;
    }
    if (devices > 0) {
        error_format(cause, "no RDMA device is among the chosen NICs");
        return TRANSPORT_ABSENT;
    }
    if (!fabric_is_present()) {
        error_format(cause, "there is no RDMA device");
        return TRANSPORT_ABSENT;
    }
    error_format(cause, "libibverbs cannot drive this host's fabric: it is not InfiniBand or RoCE, "
                        "or the provider library or /dev/infiniband is missing");
    return TRANSPORT_UNUSABLE;
}

enum transport_outcome survey_open(struct survey *survey, const struct location *location,
                                   struct error *cause)
{
    if (verbs_library_load(cause) < 0)
        return fabric_is_present() ? TRANSPORT_UNUSABLE : TRANSPORT_ABSENT;
    int count = 0, opened = 0;
    struct ibv_device **devices = ibv.get_device_list(&count);
    if (!devices)
        return explain_nothing(survey, 0, cause);
    if (count > 0 && site_read(&survey->site, cause) < 0) {
        ibv.free_device_list(devices);
        return TRANSPORT_UNUSABLE;
    }
    qsort(devices, count, sizeof *devices, compare_places);
    int slots = MAX_RAILS;
    for (int i = 0; i < count; i++)
        slots += port_count(devices[i]);
    if (!(survey->ports = calloc(slots, sizeof *survey->ports))) {
        ibv.free_device_list(devices);
        error_format(cause, "out of memory");
        return TRANSPORT_UNUSABLE;
    }
    survey->slots = slots;
    survey->planned = location->rail_count > 0;
    for (int rail = 0; rail < location->rail_count; rail++)
        opened += open_planned(survey, rail, &location->rails[rail], devices);
    if (!survey->planned)
        opened = open_all(survey, devices);
    ibv.free_device_list(devices);
    return opened ? TRANSPORT_READY : explain_nothing(survey, count, cause);
}

static void describe(const struct rdma_port *port, const struct netif_list *live,
                     struct netif *netif)
{
    const uint8_t *gid = port->address.gid;
    const char *filter = getenv(NICS_VARIABLE);
    size_t length = strlen(port->name), kept = MIN(length, sizeof netif->name - 1);
    memcpy(netif->name, port->name + length - kept, kept);
    netif->mbit = port->mbit;
    netif->chosen = true;
    netif->named = filter && *filter && *filter != '^';
    memcpy(&netif->address, gid, sizeof netif->address);
    netif->prefix = gid_is_ipv4(gid) ? 24 : 64;
    for (int i = 0; i < live->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&live->items[i].address, &netif->address)) {
            netif->prefix = live->items[i].prefix;
            netif->management = live->items[i].management;
        }
}

/* The user's own choice stands. Else the site's, and else that of the GPUs. */
static void prefer(const struct survey *survey, struct netif_list *list)
{
    const char *filter = getenv(NICS_VARIABLE);
    int listed = 0;
    if (filter && *filter && *filter != '^')
        return;
    for (int slot = 0, entry = 0; slot < survey->slots; slot++) {
        const struct rdma_port *port = &survey->ports[slot];
        if (port->context)
            listed += list->items[entry++].chosen =
                site_lists_port(&survey->site, port->context->device->name, port->number);
    }
    if (listed > 0)
        return;
    for (int slot = 0, entry = 0; slot < survey->slots; slot++)
        if (survey->ports[slot].context)
            list->items[entry++].chosen = true;
    pairing_keep_near_gpus(survey->ports, survey->slots, list);
}

int survey_describe(const struct survey *survey, bool preferred_only, struct netif_list *list)
{
    struct netif_list live;
    int result = netif_list_live(&live, NULL);
    for (int i = 0; result == 0 && i < survey->slots; i++) {
        struct netif *netif = survey->ports[i].context ? netif_list_add(list) : NULL;
        if (netif)
            describe(&survey->ports[i], &live, netif);
        else if (survey->ports[i].context)
            result = -1;
    }
    free(live.items);
    if (result == 0 && preferred_only && list->count > 1)
        prefer(survey, list);
    return result;
}

static void hand_over(struct rdma_port *port, struct verbs *verbs, int rail)
{
    verbs->ports[rail] = *port;
    snprintf(verbs->device_names[rail], NIC_NAME_SIZE, "%.*s", (int)strcspn(port->name, ":"),
             port->name);
    *port = (struct rdma_port){0};
}

void survey_follow_plan(struct survey *survey, struct verbs *verbs)
{
    for (int rail = 0; rail < MAX_RAILS; rail++)
        hand_over(&survey->ports[rail], verbs, rail);
}

/* The first rank of a host speaks for it; the others look for the same ports among their own. */
void survey_take_rails(struct survey *survey, const struct netif_list *mine,
                       const struct netif_record *host, struct verbs *verbs)
{
    for (int slot = 0, entry = 0; slot < survey->slots; slot++) {
        if (!survey->ports[slot].context)
            continue;
        const struct netif *netif = &mine->items[entry++];
        for (int rail = 0; rail < MAX_RAILS && survey->ports[slot].context; rail++)
            if (host->rails[rail] >= 0 && !verbs->ports[rail].context &&
                IN6_ARE_ADDR_EQUAL(&host->items[host->rails[rail]].address, &netif->address) &&
                strcmp(host->items[host->rails[rail]].name, netif->name) == 0)
                hand_over(&survey->ports[slot], verbs, rail);
    }
}

void survey_close(struct survey *survey)
{
    for (int i = 0; i < survey->slots; i++)
        rdma_port_close(&survey->ports[i]);
    free(survey->ports);
}
