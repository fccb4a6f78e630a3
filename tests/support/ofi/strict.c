/* A stand-in for libfabric.so.1 that passes a real provider off as efa or cxi, with two NICs, and
 * holds callers to the strictest modes of their man pages. It aborts on any misuse.
 *
 * STRICT_OFI_LIBRARY is the real library, and STRICT_OFI one of these:
 *   efa        FI_CONTEXT2, and a key for every buffer
 *   cxi        keys that are bound to the endpoint, tags of 48 bits, and a VNI from Slurm
 *   cxi-local  all of that together
 * Each also reverses its completions, is often busy, and reaches "GPU memory": a shared mapping
 * that the caller cannot touch. With STRICT_OFI_FAULT, a queue fails once, after that many
 * completions. */
#include <dlfcn.h>
#include <limits.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define EXPORTED __attribute__((visibility("default")))
#define REAL(name) ((__typeof__(&name))dlsym(library(), #name))
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (fprintf(stderr, "libfabric misuse: %s\n", #condition), abort()))

#define NICS 2
#define BUSY_INTERVAL 13

struct region {
    struct fid_mr mr;
    struct region *next;
    struct fid_domain *domain;
    struct fid *bound;
    bool enabled;
    char *base, *view; /* the second is where the NIC sees it */
    size_t bytes;
    uint64_t access;
};

static struct fi_info *real_info;
static struct region *regions;
static struct {
    struct fid_ep *ep;
    struct fid_domain *domain;
} endpoints[64];

/* A provider's own tables, and ours in their place. The spare room is for a newer library's. */
#define TABLE(type, name)                                                                          \
    static struct type *real_##name;                                                               \
    static struct type name[4]
#define INTERCEPT(pointer, name)                                                                   \
    (real_##name = (pointer), memcpy(name, real_##name, real_##name->size), (pointer) = name)

TABLE(fi_ops_fabric, fabric_ops);
TABLE(fi_ops_domain, domain_ops);
TABLE(fi_ops_tagged, tagged_ops);
TABLE(fi_ops_cq, queue_ops);
TABLE(fi_ops, endpoint_ops);

static void *library(void)
{
    static void *handle;
    handle = handle ? handle : dlopen(getenv("STRICT_OFI_LIBRARY"), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(handle);
    return handle;
}

static bool is_cxi(void)
{
    const char *mode = getenv("STRICT_OFI");
    return mode && strncmp(mode, "cxi", 3) == 0;
}

static int memory_mode(void)
{
    const char *mode = getenv("STRICT_OFI");
    int keys = is_cxi() ? FI_MR_ENDPOINT : FI_MR_VIRT_ADDR | FI_MR_PROV_KEY;
    return keys | FI_MR_ALLOCATED | FI_MR_HMEM |
           (mode && strcmp(mode, "cxi") != 0 ? FI_MR_LOCAL : 0);
}

/* ---- Memory ---- */

static int close_region(struct fid *fid)
{
    struct region **link = &regions, *region = (struct region *)fid;
    while (*link != region)
        link = &(*link)->next;
    *link = region->next;
    if (region->view != region->base)
        munmap(region->view, region->bytes);
    free(region);
    return 0;
}

static int bind_region(struct fid *fid, struct fid *endpoint, uint64_t flags)
{
    REQUIRE(is_cxi() && endpoint->fclass == FI_CLASS_EP && flags == 0);
    ((struct region *)fid)->bound = endpoint;
    return 0;
}

static int control_region(struct fid *fid, int command, void *argument)
{
    struct region *region = (struct region *)fid;
    REQUIRE(command == FI_ENABLE && !argument && region->bound);
    region->enabled = true;
    return 0;
}

static int register_memory(struct fid *domain, const struct fi_mr_attr *wanted, uint64_t flags,
                           struct fid_mr **made)
{
    static struct fi_ops ops = {
        .size = sizeof ops, .close = close_region, .bind = bind_region, .control = control_region};
    REQUIRE(wanted->iov_count == 1 && flags == 0);
    for (const struct region *other = regions; other && is_cxi(); other = other->next)
        REQUIRE(wanted->requested_key <= UINT32_MAX &&
                (&other->domain->fid != domain || other->mr.key != wanted->requested_key));
    struct region *region = malloc(sizeof *region);
    char *base = wanted->mr_iov->iov_base, *view = base;
    size_t bytes = wanted->mr_iov->iov_len;
    if (wanted->iface == FI_HMEM_CUDA) {
        view = mremap(base, 0, bytes, MREMAP_MAYMOVE);
        REQUIRE(view != MAP_FAILED && mprotect(view, bytes, PROT_READ | PROT_WRITE) == 0);
    }
    *region = (struct region){{{FI_CLASS_MR, NULL, &ops}, region, wanted->requested_key},
                              regions,
                              (struct fid_domain *)domain,
                              NULL,
                              !is_cxi(),
                              base,
                              view,
                              bytes,
                              wanted->access};
    *made = &(regions = region)->mr;
    return 0;
}

static size_t endpoint_slot(const struct fid_ep *ep)
{
    size_t i = 0;
    while (endpoints[i].ep != ep)
        REQUIRE(++i < sizeof endpoints / sizeof *endpoints);
    return i;
}

static void *reach(struct fid_ep *ep, const void *buffer, size_t bytes, void *descriptor,
                   uint64_t access)
{
    const struct region *region = regions;
    REQUIRE(descriptor || !(memory_mode() & FI_MR_LOCAL));
    if (!descriptor)
        return (void *)buffer;
    while (region && region != descriptor)
        region = region->next;
    REQUIRE(region && region->enabled && region->access & access);
    REQUIRE(region->domain == endpoints[endpoint_slot(ep)].domain);
    REQUIRE(!is_cxi() || region->bound == &ep->fid);
    size_t offset = (const char *)buffer - region->base;
    REQUIRE(offset <= region->bytes && bytes <= region->bytes - offset);
    return region->view + offset;
}

/* ---- Traffic ---- */

static bool is_busy(uint64_t tag, void *context)
{
    static unsigned calls;
    REQUIRE(!is_cxi() || tag >> 48 == 0);
    if (context)
        memset(context, 0xa5, sizeof(struct fi_context2));
    return ++calls % BUSY_INTERVAL == 0;
}

static ssize_t tagged_send(struct fid_ep *ep, const void *buffer, size_t bytes, void *descriptor,
                           fi_addr_t to, uint64_t tag, void *context)
{
    REQUIRE(context);
    buffer = reach(ep, buffer, bytes, descriptor, FI_SEND);
    return is_busy(tag, context) ? -FI_EAGAIN
                                 : real_tagged_ops->send(ep, buffer, bytes, NULL, to, tag, context);
}

static ssize_t tagged_inject(struct fid_ep *ep, const void *buffer, size_t bytes, fi_addr_t to,
                             uint64_t tag)
{
    REQUIRE(bytes <= real_info->tx_attr->inject_size);
    return is_busy(tag, NULL) ? -FI_EAGAIN : real_tagged_ops->inject(ep, buffer, bytes, to, tag);
}

static ssize_t tagged_receive(struct fid_ep *ep, void *buffer, size_t bytes, void *descriptor,
                              fi_addr_t from, uint64_t tag, uint64_t ignored, void *context)
{
    REQUIRE(context);
    buffer = reach(ep, buffer, bytes, descriptor, FI_RECV);
    return is_busy(tag, context)
               ? -FI_EAGAIN
               : real_tagged_ops->recv(ep, buffer, bytes, NULL, from, tag, ignored, context);
}

static ssize_t read_reversed(struct fid_cq *cq, void *buffer, size_t room)
{
    struct fi_cq_tagged_entry *entries = buffer;
    static long completions;
    const char *fault = getenv("STRICT_OFI_FAULT");
    if (fault && completions >= strtol(fault, NULL, 10)) {
        completions = LONG_MIN;
        return -FI_EIO;
    }
    ssize_t count = real_queue_ops->read(cq, buffer, room);
    completions += count > 0 ? count : 0;
    for (ssize_t i = 0; i < count / 2; i++) {
        struct fi_cq_tagged_entry first = entries[i];
        entries[i] = entries[count - 1 - i];
        entries[count - 1 - i] = first;
    }
    return count;
}

/* ---- Objects ---- */

static int close_endpoint(struct fid *fid)
{
    for (const struct region *region = regions; region; region = region->next)
        REQUIRE(region->bound != fid);
    endpoints[endpoint_slot((struct fid_ep *)fid)].ep = NULL;
    return real_endpoint_ops->close(fid);
}

/* Any other call, such as one with immediate data, finds no function. */
static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
                         void *context)
{
    if (info->ep_attr->type == FI_EP_MSG) /* the real provider's own connection */
        return real_domain_ops->endpoint(domain, info, ep, context);
    int status = real_domain_ops->endpoint(domain, real_info, ep, context);
    if (status != 0)
        return status;
    INTERCEPT((*ep)->tagged, tagged_ops);
    *tagged_ops = (struct fi_ops_tagged){.size = sizeof *tagged_ops,
                                         .recv = tagged_receive,
                                         .send = tagged_send,
                                         .inject = tagged_inject};
    INTERCEPT((*ep)->fid.ops, endpoint_ops)->close = close_endpoint;
    size_t slot = endpoint_slot(NULL);
    endpoints[slot].ep = *ep;
    endpoints[slot].domain = domain;
    return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *wanted, struct fid_cq **cq,
                      void *context)
{
    REQUIRE(wanted->format == FI_CQ_FORMAT_TAGGED && wanted->wait_obj == FI_WAIT_NONE);
    int status = real_domain_ops->cq_open(domain, wanted, cq, context);
    if (status == 0)
        INTERCEPT((*cq)->ops, queue_ops)->read = read_reversed;
    return status;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    static struct fi_ops_mr memory_ops = {.size = sizeof memory_ops, .regattr = register_memory};
    REQUIRE(!info->domain_attr->auth_key);
    if (is_cxi() && !getenv("SLINGSHOT_VNIS"))
        return -FI_ENOSYS;
    int status = real_fabric_ops->domain(fabric, real_info, domain, context);
    if (status != 0)
        return status;
    INTERCEPT((*domain)->ops, domain_ops)->endpoint = open_endpoint;
    domain_ops->cq_open = open_queue;
    (*domain)->mr = &memory_ops;
    return 0;
}

EXPORTED int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    (void)attr;
    int status = REAL(fi_fabric)(real_info->fabric_attr, fabric, context);
    if (status == 0)
        INTERCEPT((*fabric)->ops, fabric_ops)->domain = open_domain;
    return status;
}

static void find_loopback(uint32_t version, const struct fi_info *wanted)
{
    struct fi_info *hints = REAL(fi_dupinfo)(wanted);
    hints->caps &= ~FI_HMEM;
    hints->domain_attr->mr_mode = 0;
    hints->addr_format = FI_SOCKADDR_IN;
    hints->fabric_attr->prov_name = strdup(version < FI_VERSION(1, 18) ? "net" : "tcp");
    REQUIRE(REAL(fi_getinfo)(version, "127.0.0.1", NULL, FI_SOURCE, hints, &real_info) == 0);
    REAL(fi_freeinfo)(hints);
}

static void rename_to(char **text, const char *name)
{
    free(*text);
    *text = strdup(name);
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                        const struct fi_info *hints, struct fi_info **list)
{
    static const char *const names[2][NICS] = {{"rdmap16s0-rdm", "rdmap32s0-rdm"},
                                               {"cxi0", "cxi1"}};
    REQUIRE(!node && !service && !flags);
    *list = NULL;
    if (memory_mode() & ~hints->domain_attr->mr_mode || !(hints->mode & FI_CONTEXT2) ||
        hints->domain_attr->data_progress == FI_PROGRESS_AUTO || hints->domain_attr->cq_data_size)
        return -FI_ENODATA;
    if (!real_info)
        find_loopback(version, hints);
    for (int nic = 0; nic < NICS; nic++) {
        struct fi_info *info = REAL(fi_dupinfo)(real_info);
        info->next = *list;
        info->caps |= hints->caps & FI_HMEM;
        info->addr_format = FI_FORMAT_UNSPEC;
        info->domain_attr->mr_mode = memory_mode();
        rename_to(&info->fabric_attr->prov_name, is_cxi() ? "cxi" : "efa");
        rename_to(&info->domain_attr->name, names[is_cxi()][nic]);
        *list = info;
    }
    return 0;
}

EXPORTED struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo)(info);
}

EXPORTED void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

EXPORTED uint32_t fi_version(void)
{
    return REAL(fi_version)();
}

EXPORTED const char *fi_strerror(int number)
{
    return REAL(fi_strerror)(number);
}
