/* An active port proves little: cabling, partitions, routes and firewalls may still stop RDMA. So
 * before a group relies on it, each host reads a few full packets from the next on every rail. */
#ifndef RUNTIME_TRANSPORT_VERBS_SETUP_PROBE_H
#define RUNTIME_TRANSPORT_VERBS_SETUP_PROBE_H

#include "runtime/transport/verbs/verbs.h"

/* What a rank offers on each rail to the next host, and to the one before. */
struct probe_offer {
    uint64_t buffer;
    struct {
        struct queue_address to_next, to_previous;
        uint32_t key;
    } rails[MAX_RAILS];
};

struct probe {
    const struct verbs *verbs;
    int next; /* a peer; -1 on all but the first rank of a host */
    struct region *region;
    struct probe_offer offer;
    rail_mask tried, connected;
    struct {
        struct ibv_cq *cq;
        struct ibv_qp *to_next, *to_previous;
    } rails[MAX_RAILS];
};

/* The steps, in order. All ranks finish one before any starts the next. */
int probe_prepare(struct probe *probe, const struct verbs *verbs, struct error *error);
/* Sets `*silent` to those of `probe->tried` that carried nothing. */
int probe_run(struct probe *probe, rail_mask *silent, struct error *error);
void probe_release(struct probe *probe);

#endif
