/* Finds out which rails to a peer carry frames, over any transport. Calls need the context's lock,
 * and the worker must be driven meanwhile. */
#ifndef RUNTIME_TRANSPORT_PING_H
#define RUNTIME_TRANSPORT_PING_H

#include "runtime/transport/worker.h"

struct ping {
    struct endpoint *endpoint; /* NULL if there is nothing to find out */
    rail_mask answered;
    uint64_t marks[MAX_RAILS]; /* of what had come on each path */
};

void ping_start(struct ping *ping, struct worker *worker, int peer);

/* Whether every rail has answered or failed. */
bool ping_is_done(struct ping *ping);

/* Returns the rails that have not answered. */
rail_mask ping_end(struct ping *ping);

/* Whether the last rail to this peer has failed, although the peer did not close it. */
bool worker_is_cut_off_from(const struct worker *worker, int peer);

/* Whether winding down waits for this peer. */
bool worker_awaits(const struct worker *worker, int peer);

/* Gives up a peer if any rail to it has failed or, if it is `suspect`, owes an answer. */
void worker_drop_if_impaired(struct worker *worker, int peer, bool suspect);

#endif
