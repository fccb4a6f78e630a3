#include "runtime/transport/ofi/rail.h"

#include "runtime/memory/pool.h"
#include "topo/base/array.h"

#define STANDING_RECEIVES 64
#define QUEUE_SIZE 4096
#define POLL_BATCH 16
#define CUDA_API_PERMITTED 10 /* the option's number, for headers before 1.18 */

int ofi_region_open(struct ofi_region *region, struct ofi_rail *rail, void *base, size_t bytes,
                    uint64_t access, int gpu)
{
    /* A library that is newer than the header may read fields beyond those. */
    union {
        char room[2 * sizeof(struct fi_mr_attr)];
        struct fi_mr_attr attr;
    } wanted = {0};
    struct iovec range = {base, bytes};
    wanted.attr.mr_iov = &range;
    wanted.attr.iov_count = 1;
    wanted.attr.access = access;
    wanted.attr.requested_key = ++rail->last_key;
    wanted.attr.iface = gpu == HOST_MEMORY ? FI_HMEM_SYSTEM : FI_HMEM_CUDA;
    wanted.attr.device.cuda = MAX(gpu, 0);
    struct fid_mr *mr;
    int status = fi_mr_regattr(rail->domain, &wanted.attr, 0, &mr);
    if (status != 0)
        return status;
    if (rail->info->domain_attr->mr_mode & FI_MR_ENDPOINT &&
        ((status = fi_mr_bind(mr, &rail->ep->fid, 0)) != 0 || (status = fi_mr_enable(mr)) != 0)) {
        fi_close(&mr->fid);
        return status;
    }
    *region = (struct ofi_region){mr, fi_mr_desc(mr), rail->regions, &rail->regions};
    if (region->next)
        region->next->link = &region->next;
    rail->regions = region;
    return 0;
}

void ofi_region_close(struct ofi_region *region)
{
    if (!region->mr)
        return;
    fi_close(&region->mr->fid);
    if ((*region->link = region->next))
        region->next->link = region->link;
    *region = (struct ofi_region){0};
}

struct buffer *buffer_take(struct ofi_rail *rail, size_t bytes)
{
    int size_class = pool_class(MAX(bytes, 2 * (size_t)BUFFER_SLACK) - BUFFER_SLACK);
    size_t room = ((size_t)1 << size_class) + BUFFER_SLACK;
    struct buffer *buffer = rail->free[size_class];
    if (buffer) {
        rail->free[size_class] = buffer->next;
        return buffer;
    }
    if (!(buffer = calloc(1, sizeof *buffer)))
        return NULL;
    if (!(buffer->data = aligned_alloc(CACHE_LINE, room)) ||
        (ofi_rail_needs_keys(rail) && ofi_region_open(&buffer->region, rail, buffer->data, room,
                                                      FI_SEND | FI_RECV, HOST_MEMORY) < 0)) {
        free(buffer->data);
        free(buffer);
        return NULL;
    }
    buffer->size_class = size_class;
    buffer->older = rail->newest;
    return rail->newest = buffer;
}

void buffer_give(struct ofi_rail *rail, struct buffer *buffer)
{
    if (!buffer)
        return;
    buffer->next = rail->free[buffer->size_class];
    rail->free[buffer->size_class] = buffer;
}

static int post_standing_receives(struct ofi_rail *rail)
{
    for (struct buffer *buffer; (buffer = rail->unposted); rail->unposted = buffer->next) {
        ssize_t status =
            fi_trecv(rail->ep, buffer->data, INLINE_LIMIT + BUFFER_SLACK, buffer->region.descriptor,
                     FI_ADDR_UNSPEC, ENVELOPE_TAG, 0, &buffer->operation);
        if (status != 0)
            return status == -FI_EAGAIN ? 0 : (int)status;
    }
    return 0;
}

static int add_standing_receives(struct ofi_rail *rail)
{
    for (int i = 0; i < STANDING_RECEIVES; i++) {
        struct buffer *buffer = buffer_take(rail, INLINE_LIMIT + BUFFER_SLACK);
        if (!buffer)
            return -FI_ENOMEM;
        buffer->operation.standing = true;
        buffer->next = rail->unposted;
        rail->unposted = buffer;
    }
    return post_standing_receives(rail);
}

static int open_endpoint(struct ofi_rail *rail)
{
    struct fi_av_attr table = {.type = rail->info->domain_attr->av_type};
    struct fi_cq_attr queue = {.size = QUEUE_SIZE, .format = FI_CQ_FORMAT_TAGGED};
    int status;
    if ((status = fi_av_open(rail->domain, &table, &rail->av, NULL)) != 0 ||
        (status = fi_cq_open(rail->domain, &queue, &rail->cq, NULL)) != 0 ||
        (status = fi_endpoint(rail->domain, rail->info, &rail->ep, NULL)) != 0 ||
        (status = fi_ep_bind(rail->ep, &rail->av->fid, 0)) != 0 ||
        (status = fi_ep_bind(rail->ep, &rail->cq->fid, FI_TRANSMIT | FI_RECV)) != 0)
        return status;
    /* A CUDA call from here could wait for a kernel that waits for us. */
    if (rail->info->caps & FI_HMEM)
        fi_setopt(&rail->ep->fid, FI_OPT_ENDPOINT, CUDA_API_PERMITTED, &(bool){false},
                  sizeof(bool));
    return fi_enable(rail->ep);
}

int ofi_rail_open(struct ofi_rail *rail, struct fi_info *info, const char *name,
                  struct error *error)
{
    *rail = (struct ofi_rail){.info = info, .name = name};
    int status = libfabric.fabric(info->fabric_attr, &rail->fabric, NULL);
    if (status == 0 && (status = fi_domain(rail->fabric, info, &rail->domain, NULL)) == 0 &&
        (status = open_endpoint(rail)) == 0 && (status = add_standing_receives(rail)) == 0)
        return 0;
    /* The provider itself reads its VNI and service from what Slurm has set. */
    bool lacks_vni = strcmp(info->fabric_attr->prov_name, "cxi") == 0 && !getenv("SLINGSHOT_VNIS");
    return error_set(error, "libfabric cannot open %s: %s%s", name, libfabric.strerror(-status),
                     lacks_vni ? "; SLINGSHOT_VNIS is unset, so start the job with srun, under "
                                 "switch/hpe_slingshot"
                               : "");
}

void ofi_rail_halt(struct ofi_rail *rail)
{
    if (!rail->ep)
        return;
    /* An endpoint outlives the regions that are bound to it, and other regions its receives. */
    while (rail->regions && rail->info->domain_attr->mr_mode & FI_MR_ENDPOINT)
        ofi_region_close(rail->regions);
    fi_close(&rail->ep->fid);
    while (rail->regions)
        ofi_region_close(rail->regions);
    rail->ep = NULL;
    rail->arrived = NULL;
}

void ofi_rail_close(struct ofi_rail *rail)
{
    ofi_rail_halt(rail);
    struct fid *parts[] = {(struct fid *)rail->cq, (struct fid *)rail->av,
                           (struct fid *)rail->domain, (struct fid *)rail->fabric};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        if (parts[i])
            fi_close(parts[i]);
    for (struct buffer *buffer; (buffer = rail->newest); free(buffer)) {
        rail->newest = buffer->older;
        free(buffer->data);
    }
    *rail = (struct ofi_rail){0};
}

static void complete(struct ofi_rail *rail, struct operation *operation, size_t bytes, int error)
{
    if (!operation) /* it was injected, and its loss will show as silence */
        return;
    operation->pending = false;
    operation->bytes = bytes;
    operation->error = error;
    if (!operation->standing)
        return;
    struct buffer *buffer = (struct buffer *)operation;
    buffer->next = NULL;
    *(rail->arrived ? &rail->last_arrived->next : &rail->arrived) = buffer;
    rail->last_arrived = buffer;
}

int ofi_rail_collect(struct ofi_rail *rail)
{
    struct fi_cq_tagged_entry entries[POLL_BATCH];
    if (post_standing_receives(rail) < 0)
        return -1;
    ssize_t count = fi_cq_read(rail->cq, entries, POLL_BATCH);
    for (ssize_t i = 0; i < count; i++)
        complete(rail, entries[i].op_context, entries[i].len, 0);
    if (count != -FI_EAVAIL)
        return count == -FI_EAGAIN ? 0 : (int)MAX(count, -1);
    union {
        char room[2 * sizeof(struct fi_cq_err_entry)];
        struct fi_cq_err_entry entry;
    } failure = {0};
    if (fi_cq_readerr(rail->cq, &failure.entry, 0) <= 0)
        return 0;
    complete(rail, failure.entry.op_context, 0,
             failure.entry.err ? abs(failure.entry.err) : FI_EIO);
    return 1;
}
