#ifndef RUNTIME_TRANSPORT_METER_H
#define RUNTIME_TRANSPORT_METER_H

#include "runtime/membership/peers.h"

/* What a process has sent to one peer on one rail. */
struct link_meter {
    int peer;
    int rail;
    const char *nic;
    uint64_t bytes;
    uint64_t busy_ns; /* how long data was on its way, without waits for the receiving program */
    bool lost;
};

/* The links to the peers of one table. Any thread may read them, without the context's lock. */
struct link_source {
    const struct peers *peers;
    void (*meter)(const struct link_source *,
                  void (*visit)(void *context, const struct link_meter *), void *context);
    struct link_source *next;
};

#endif
