/* One NIC: a reliable datagram endpoint, and the memory that is registered with it. */
#ifndef RUNTIME_TRANSPORT_OFI_RAIL_H
#define RUNTIME_TRANSPORT_OFI_RAIL_H

#include <rdma/fi_tagged.h>

#include "runtime/transport/ofi/provider.h"

#define ENVELOPE_TAG 0
#define INLINE_LIMIT ((size_t)8 << 10)
#define BUFFER_SLACK 128 /* so that a header fits beside data of a round size */
#define BUFFER_CLASSES 20
#define HOST_MEMORY (-1)

/* A send or a receive. */
struct operation {
    struct fi_context2 context; /* the provider's, while it is pending */
    bool pending;
    bool standing; /* it receives an envelope, and is the start of a struct buffer */
    int error;
    size_t bytes; /* that it has received */
};

/* Start from {0}. It may not move while it is open. */
struct ofi_region {
    struct fid_mr *mr;
    void *descriptor;
    struct ofi_region *next, **link;
};

struct buffer {
    struct operation operation;
    struct buffer *next, *older; /* in a list, and among all of the rail's */
    int size_class;
    struct ofi_region region;
    char *data;
};

struct ofi_rail {
    struct fi_info *info;
    const char *name;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *ep; /* NULL unless the rail is open */
    uint32_t last_key;
    struct ofi_region *regions;
    struct buffer *newest, *free[BUFFER_CLASSES];
    struct buffer *unposted;               /* standing receives */
    struct buffer *arrived, *last_arrived; /* ... that have an envelope */
};

/* Close it in any case. */
int ofi_rail_open(struct ofi_rail *rail, struct fi_info *info, const char *name,
                  struct error *error);
void ofi_rail_close(struct ofi_rail *rail);

/* Closes the endpoint, which is the only sure way to end its operations. */
void ofi_rail_halt(struct ofi_rail *rail);

/* Makes progress, and notes completions in their operations. Returns their number, or -1 if the
 * rail has failed. It calls nothing above. */
int ofi_rail_collect(struct ofi_rail *rail);

static inline bool ofi_rail_needs_keys(const struct ofi_rail *rail)
{
    return rail->info->domain_attr->mr_mode & FI_MR_LOCAL;
}

/* `gpu` is a CUDA ordinal, or HOST_MEMORY. Returns 0 or a negative libfabric error. */
int ofi_region_open(struct ofi_region *region, struct ofi_rail *rail, void *base, size_t bytes,
                    uint64_t access, int gpu);
void ofi_region_close(struct ofi_region *region);

/* Memory that the provider accepts, of up to FRAME_LIMIT bytes. NULL if there is none. */
struct buffer *buffer_take(struct ofi_rail *rail, size_t bytes);

/* Accepts NULL. */
void buffer_give(struct ofi_rail *rail, struct buffer *buffer);

#endif
