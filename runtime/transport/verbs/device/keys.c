#include "runtime/transport/verbs/device/keys.h"

/* Without a key for the whole address space, it is cut into ranges, which overlap by a frame. The
 * device keeps a table entry for each of their pages. */
#define RANGE_BYTES ((uintptr_t)64 << 20)
#define MOST_RANGES 4096

struct range {
    struct id_entry entry; /* its index, and the use */
    struct ibv_mr *mr;     /* NULL if the device has refused it */
};

bool pinning_survives_fork(void)
{
    return ibv.is_fork_initialized && ibv.is_fork_initialized() != IBV_FORK_DISABLED;
}

static struct ibv_mr *enrol(const struct paging *paging, enum key_use use, uintptr_t start,
                            size_t bytes, unsigned flags)
{
    flags |= use == KEY_DESTINATION         ? IBV_ACCESS_LOCAL_WRITE
             : flags & IBV_ACCESS_ON_DEMAND ? IBV_ACCESS_MW_BIND
                                            : IBV_ACCESS_REMOTE_READ;
    return ibv.reg_mr_iova2(paging->pd, (void *)start, bytes, start,
                            flags | IBV_ACCESS_RELAXED_ORDERING);
}

void paging_close(struct paging *paging)
{
    windows_close(&paging->windows);
    for (int use = 0; use < KEY_USES; use++)
        if (paging->whole[use])
            ibv.dereg_mr(paging->whole[use]);
    for (size_t i = 0; i < paging->ranges.capacity; i++)
        for (struct range *range; (range = (struct range *)paging->ranges.buckets[i]);
             free(range)) {
            paging->ranges.buckets[i] = range->entry.next;
            if (range->mr)
                ibv.dereg_mr(range->mr);
        }
    free(paging->ranges.buckets);
}

static const struct ibv_mr *find_range(struct paging *paging, enum key_use use, uintptr_t address)
{
    uint64_t index = address / RANGE_BYTES;
    struct range *range = id_table_find(&paging->ranges, index, use);
    if (range)
        return range->mr;
    if (paging->ranges.count == MOST_RANGES || !(range = malloc(sizeof *range)))
        return NULL;
    range->entry = (struct id_entry){index, use, NULL};
    if (id_table_add(&paging->ranges, &range->entry) < 0) {
        free(range);
        return NULL;
    }
    return range->mr = enrol(paging, use, index * RANGE_BYTES, RANGE_BYTES + FRAME_LIMIT,
                             IBV_ACCESS_ON_DEMAND);
}

static const struct ibv_mr *find_paged(struct paging *paging, enum key_use use, const void *data)
{
    if (!paging->on_demand[use])
        return NULL;
    return paging->whole[use] ? paging->whole[use] : find_range(paging, use, (uintptr_t)data);
}

/* No capability says whether a device faults pages in through a window. */
static bool pages_through_windows(struct paging *paging, const struct rdma_port *port)
{
    uint64_t word = UINT64_MAX, copy = 0;
    const struct ibv_mr *source = find_paged(paging, KEY_SOURCE, &word),
                        *destination = find_paged(paging, KEY_DESTINATION, &copy);
    return source && destination &&
           windows_try(&paging->windows, port, source, (struct iovec){&word, sizeof word},
                       (struct ibv_sge){(uintptr_t)&copy, sizeof copy, destination->lkey}) &&
           copy == word;
}

void paging_open(struct paging *paging, const struct rdma_port *port, enum memory_access access)
{
    struct ibv_device_attr_ex limits = {0};
    struct verbs_context *extended = verbs_get_ctx_op(port->context, query_device_ex);
    if (!extended || extended->query_device_ex(port->context, NULL, &limits, sizeof limits) != 0)
        limits.odp_caps.general_caps = 0;
    paging->pd = port->pd;
    paging->windows.pd = port->has_windows ? port->pd : NULL;
    paging->pins = access != MEMORY_COPY && pinning_survives_fork();
    bool on_demand = access == MEMORY_AUTO && limits.odp_caps.general_caps & IBV_ODP_SUPPORT &&
                     limits.odp_caps.per_transport_caps.rc_odp_caps & IBV_ODP_SUPPORT_READ;
    paging->on_demand[KEY_DESTINATION] = on_demand;
    paging->on_demand[KEY_SOURCE] = on_demand && port->has_windows;
    for (int use = 0; use < KEY_USES; use++)
        if (paging->on_demand[use] && limits.odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT)
            paging->whole[use] = enrol(paging, use, 0, SIZE_MAX, IBV_ACCESS_ON_DEMAND);
    paging->on_demand[KEY_SOURCE] = pages_through_windows(paging, port);
}

struct key key_acquire(struct paging *paging, enum key_use use, void *data, size_t bytes,
                       bool may_pin)
{
    struct key key = {.mr = find_paged(paging, use, data)};
    if (key.mr && use == KEY_SOURCE && !(key.window = window_take(&paging->windows)))
        key.mr = NULL;
    if (!key.mr && may_pin && paging->pins)
        key.mr = key.pinned = enrol(paging, use, (uintptr_t)data, bytes, 0);
    return key;
}

void key_release(struct key key)
{
    if (key.pinned)
        ibv.dereg_mr(key.pinned);
}
