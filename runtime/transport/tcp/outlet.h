/* One outgoing connection: whether it is alive, and what it has carried. */
#ifndef RUNTIME_TRANSPORT_TCP_OUTLET_H
#define RUNTIME_TRANSPORT_TCP_OUTLET_H

#include "runtime/transport/tcp/wire.h"

struct outlet {
    int fd;
    uint64_t next;  /* fragments below this are written, or not for this rail */
    size_t written; /* of that one */
    bool backlogged;
    size_t reply_length;
    char reply[sizeof(uint64_t)]; /* the start of an acknowledgement */
    int64_t unanswered_since;
    uint64_t bytes, busy_ns; /* on earlier connections */
};

void outlet_close(struct outlet *outlet);

/* Raises `*acknowledged` to what the receiver has said. Returns -1 if the connection has ended. */
int outlet_read(struct outlet *outlet, uint64_t *acknowledged);

/* For how long the peer's kernel has ignored this connection. A receiver that is merely slow or
 * stopped still answers. Call it regularly. */
int64_t outlet_silence(struct outlet *outlet, int64_t now);

/* Gives an idle connection something to be silent about. */
void outlet_ping(struct outlet *outlet);

void outlet_meter(const struct outlet *outlet, struct link_meter *meter);

#endif
