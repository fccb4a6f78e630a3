/* An active port proves little: cabling, partitions, routes and firewalls may still stop RDMA. So
 * before a group relies on it, each host reads a few full packets from the next on every rail. */
#ifndef RUNTIME_VERBS_SETUP_PROBE_H
#define RUNTIME_VERBS_SETUP_PROBE_H

#include "runtime/verbs/rails.h"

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
    int next, previous; /* ranks; -1 on all but the first rank of a host */
    struct region *region;
    struct probe_offer offer;
    rail_mask tried, connected;
    struct {
        struct ibv_cq *cq;
        struct ibv_qp *to_next, *to_previous;
    } rails[MAX_RAILS];
};

/* The steps, in order. All ranks finish one before any starts the next. */
int probe_prepare(struct probe *probe, const struct verbs *verbs, const struct roster *roster,
                  struct error *error);
void probe_connect(struct probe *probe, const struct probe_offer *next,
                   const struct probe_offer *previous);
/* Returns those of `probe->tried` that carried nothing. */
rail_mask probe_run(struct probe *probe, const struct probe_offer *next);
void probe_release(struct probe *probe);

#endif
