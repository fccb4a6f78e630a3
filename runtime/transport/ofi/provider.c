#include "runtime/transport/ofi/provider.h"

#include <dlfcn.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>

#include "runtime/transport/fabric.h"
#include "topo/base/array.h"

#define LIBRARY_NAME "libfabric.so.1"
#define OLDEST_API FI_VERSION(1, 9)
#define NEWEST_API FI_VERSION(1, 18) /* from which efa reads by RDMA wherever its device can */
#define MOST_NICS 128

#define NATIVE_PROVIDERS "efa,cxi,opx,psm2,psm"
#define SOFTWARE_PROVIDERS "tcp,tcp;*,net,net;*,udp;*,sockets,shm,sm2"

struct libfabric libfabric;
static struct error failure;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool exiting;

bool libfabric_lock(void)
{
    pthread_mutex_lock(&lock);
    return !exiting;
}

void libfabric_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* After the teams' goodbyes, and before libfabric's destructor: the progress thread runs on. */
__attribute__((destructor(101))) static void stop_using_library(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++; /* this thread may have been interrupted inside a call */
    if (pthread_mutex_timedlock(&lock, &deadline) != 0)
        return;
    exiting = true;
    pthread_mutex_unlock(&lock);
}

static void free_lock_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

/* The libraries of some providers take over the program's signals when they are loaded. */
static void *open_library(void)
{
    static const int signals[] = {SIGINT, SIGILL, SIGABRT, SIGBUS, SIGSEGV, SIGTERM};
    struct sigaction actions[ARRAY_LENGTH(signals)];
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        sigaction(signals[i], NULL, &actions[i]);
    void *library = dlopen(LIBRARY_NAME, RTLD_NOW | RTLD_LOCAL);
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        sigaction(signals[i], &actions[i], NULL);
    return library;
}

static void load(void)
{
    pthread_atfork(NULL, NULL, free_lock_in_child);
    void *library = open_library();
    if (!library) {
        error_format(&failure, "%s", dlerror());
        return;
    }
#define X(name)                                                                                    \
    if (!(libfabric.name = dlsym(library, "fi_" #name)))                                           \
        error_format(&failure, LIBRARY_NAME " lacks fi_" #name);
    LIBFABRIC_FUNCTIONS(X)
#undef X
    if (!failure.text[0] && libfabric.version() < OLDEST_API)
        error_format(&failure, LIBRARY_NAME " is too old; install libfabric 1.9 or later");
}

struct demand {
    bool device_memory, local_keys;
};

/* No order, source address, immediate data or remote key is asked for, so every mode will do. */
static struct fi_info *list_providers(struct demand demand)
{
    struct fi_info *hints = libfabric.dupinfo(NULL), *list = NULL;
    if (!hints)
        return NULL;
    hints->caps = FI_TAGGED | FI_SEND | FI_RECV | (demand.device_memory ? FI_HMEM : 0);
    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->ep_attr->max_msg_size = FRAME_LIMIT;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode = FI_MR_RAW | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY |
                                  FI_MR_MMU_NOTIFY | FI_MR_RMA_EVENT | FI_MR_ENDPOINT | FI_MR_HMEM |
                                  (demand.local_keys ? FI_MR_LOCAL : 0);
    int status =
        libfabric.getinfo(MIN(libfabric.version(), NEWEST_API), NULL, NULL, 0, hints, &list);
    libfabric.freeinfo(hints);
    return status == 0 ? list : NULL;
}

/* A provider that registers memory by itself has a cache for that, which watches the page tables.
 * So it is offered our keys only if it insists. */
static bool choose_provider(struct provider *provider, bool native)
{
    static const struct demand demands[] = {
        {true, false}, {true, true}, {false, false}, {false, true}};
    for (size_t i = 0; i < ARRAY_LENGTH(demands); i++) {
        provider->list = list_providers(demands[i]);
        for (const struct fi_info *info = provider->list; info; info = info->next) {
            provider->name = info->fabric_attr->prov_name;
            provider->in_software = nic_filter_admits(SOFTWARE_PROVIDERS, provider->name);
            if (native ? nic_filter_admits(NATIVE_PROVIDERS, provider->name)
                       : !(provider->in_software && demands[i].device_memory))
                return true;
        }
        provider_release(provider);
    }
    return false;
}

static bool is_of(const struct provider *provider, const struct fi_info *info)
{
    return strcmp(info->fabric_attr->prov_name, provider->name) == 0;
}

static bool find_ip_address(const struct fi_info *info, struct in6_addr *address)
{
    const struct sockaddr *source = info->src_addr;
    if (!source || (info->addr_format != FI_SOCKADDR && info->addr_format != FI_SOCKADDR_IN &&
                    info->addr_format != FI_SOCKADDR_IN6))
        return false;
    *address = address_of_socket(source);
    return true;
}

/* A provider with IP addresses takes the rails that TCP would. Returns whether it is one. */
static bool follow_ip_rails(struct provider *provider, const struct peers *peers)
{
    bool any = false;
    for (struct fi_info *info = provider->list; info; info = info->next) {
        struct in6_addr address;
        if (!is_of(provider, info) || !find_ip_address(info, &address))
            continue;
        any = true;
        for (int rail = 0; rail < peers->rail_count; rail++) {
            const struct in6_addr *route = peers_route(peers, peers->self, rail);
            if (!provider->rails[rail] && route && IN6_ARE_ADDR_EQUAL(route, &address))
                provider->rails[rail] = info;
        }
    }
    return any;
}

/* efa calls its domains after the device, with "-rdm" at the end. */
static void name_nic(const struct fi_info *info, char name[NIC_NAME_SIZE])
{
    const char *domain = info->domain_attr->name ? info->domain_attr->name : "";
    const char *suffix = strstr(domain, "-rdm");
    snprintf(name, NIC_NAME_SIZE, "%.*s",
             (int)(suffix ? (size_t)(suffix - domain) : strlen(domain)), domain);
}

static int64_t pci_place(const struct fi_info *info)
{
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    if (!bus || bus->bus_type != FI_BUS_PCI)
        return -1;
    const struct fi_pci_attr *pci = &bus->attr.pci;
    return (int64_t)pci->domain_id << 24 | pci->bus_id << 16 | pci->device_id << 8 |
           pci->function_id;
}

/* Like hosts agree on the PCI order of their devices, though not always on the names. */
static int compare_places(const void *left, const void *right)
{
    const struct fi_info *a = *(struct fi_info *const *)left, *b = *(struct fi_info *const *)right;
    if (pci_place(a) != pci_place(b))
        return pci_place(a) < pci_place(b) ? -1 : 1;
    return strverscmp(a->domain_attr->name, b->domain_attr->name);
}

/* A Slingshot NIC also goes by its interface. */
static bool is_admitted(const struct provider *provider, const struct fi_info *info)
{
    const char *filter = getenv(NICS_VARIABLE);
    char name[NIC_NAME_SIZE], pattern[2 * NIC_NAME_SIZE];
    glob_t found = {0};
    if (provider->in_software) /* shared memory is no NIC */
        return true;
    name_nic(info, name);
    snprintf(pattern, sizeof pattern, "/sys/class/cxi/%s/device/net/*", name);
    bool by_device = nic_filter_admits(filter, name), by_interface = by_device;
    if (glob(pattern, 0, NULL, &found) == 0)
        by_interface = nic_filter_admits(filter, strrchr(found.gl_pathv[0], '/') + 1);
    globfree(&found);
    return filter && *filter == '^' ? by_device && by_interface : by_device || by_interface;
}

static int list_nics(const struct provider *provider, struct fi_info *nics[MOST_NICS])
{
    int count = 0;
    for (struct fi_info *info = provider->list; info && count < MOST_NICS; info = info->next) {
        bool skipped =
            !is_of(provider, info) || !info->domain_attr->name || !is_admitted(provider, info) ||
            (info->nic && info->nic->link_attr && info->nic->link_attr->state == FI_LINK_DOWN);
        for (int i = 0; i < count && !skipped; i++)
            skipped = strcmp(nics[i]->domain_attr->name, info->domain_attr->name) == 0;
        if (!skipped)
            nics[count++] = info;
    }
    qsort(nics, count, sizeof *nics, compare_places);
    return count;
}

static bool follow_plan(struct provider *provider, const struct location *location,
                        struct fi_info *const *nics, int count)
{
    bool any = false;
    for (int i = 0; i < count; i++) {
        char name[NIC_NAME_SIZE];
        name_nic(nics[i], name);
        for (int rail = 0; rail < location->rail_count; rail++)
            if (strcmp(location->rails[rail].device, name) == 0) {
                provider->rails[rail] = nics[i];
                any = true;
            }
    }
    return any;
}

static bool assign_rails(struct provider *provider, const struct peers *peers)
{
    struct fi_info *nics[MOST_NICS];
    provider->on_ip_rails = follow_ip_rails(provider, peers);
    int count = provider->on_ip_rails ? 0 : list_nics(provider, nics);
    /* Of too many, an even choice leaves some near each GPU. */
    if (!follow_plan(provider, &peers->location, nics, count))
        for (int rail = 0, rails = MIN(count, MAX_RAILS); rail < rails; rail++)
            provider->rails[rail] = nics[rail * count / rails];
    bool any = false;
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (provider->rails[rail]) {
            name_nic(provider->rails[rail], provider->nics[rail]);
            any = true;
        }
    return any;
}

enum transport_outcome provider_find(struct provider *provider, const struct peers *peers, bool any,
                                     struct error *cause)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    bool needed = fabric_needs_libfabric();
    error_format(cause, "there is no EFA, Slingshot or Omni-Path NIC");
    if (!needed && !any) /* merely loading the library can take half a second */
        return TRANSPORT_ABSENT;
    pthread_once(&once, load);
    if (failure.text[0]) {
        *cause = failure;
        return TRANSPORT_UNUSABLE;
    }
    if (!(needed && choose_provider(provider, true)) &&
        !(any && choose_provider(provider, false))) {
        const char *filter = getenv("FI_PROVIDER");
        error_format(cause, "libfabric has no provider%s%s%s",
                     any ? " with reliable tagged messages" : " for this host's fabric",
                     filter ? " among FI_PROVIDER=" : "", filter ? filter : "");
        return TRANSPORT_UNUSABLE;
    }
    if (assign_rails(provider, peers))
        return TRANSPORT_READY;
    const char *filter = getenv(NICS_VARIABLE);
    error_format(cause, "libfabric's provider %s has no working NIC%s", provider->name,
                 filter && *filter ? " among those of " NICS_VARIABLE : "");
    return filter && *filter ? TRANSPORT_ABSENT : TRANSPORT_UNUSABLE;
}

void provider_release(struct provider *provider)
{
    if (provider->list)
        libfabric.freeinfo(provider->list);
    *provider = (struct provider){0};
}
