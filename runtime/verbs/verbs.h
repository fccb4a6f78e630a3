/* The RDMA transport. libibverbs is opened at run time. */
#ifndef RUNTIME_VERBS_VERBS_H
#define RUNTIME_VERBS_VERBS_H

#include "runtime/transport/transport.h"

/* A group's open devices, shared by its lanes. */
struct verbs;

enum verbs_outcome {
    VERBS_READY,
    VERBS_ABSENT,   /* no rank has an RDMA fabric */
    VERBS_UNUSABLE, /* not all ranks can drive the fabric; EFA and Slingshot count as one */
};

struct verbs_result {
    enum verbs_outcome outcome;
    struct verbs *verbs; /* these three when ready */
    int rail_count;
    double rail_mbit;
    struct error cause; /* otherwise: one line that names the rank and the host */
};

/* Collective over `group->allgather`. All ranks get the same outcome, rails and cause. */
struct verbs_result verbs_open(const struct roster *roster, const ct_group_config *group);

/* After its transports are destroyed. Accepts NULL. */
void verbs_close(struct verbs *verbs);

/* Once for each lane. */
struct transport *verbs_transport_create(struct verbs *verbs, const struct transport_config *config,
                                         struct error *error);

/* Thread-safe. */
int verbs_register(struct verbs *verbs, void *buffer, size_t bytes, struct error *error);
int verbs_deregister(struct verbs *verbs, void *buffer, struct error *error);

/* Registers device memory at `buffer`, which the dma-buf `fd` holds from `offset` on. The caller
 * keeps `fd`. The host never touches such memory: lend() takes it at any size, and lent data lands
 * in it directly if peek() offers room for all that is left. Undo it with verbs_deregister(). */
int verbs_register_dmabuf(struct verbs *verbs, void *buffer, size_t bytes, int fd, uint64_t offset,
                          struct error *error);

#endif
