/* Opens a stream connection to a peer's connection manager. Peers on this host are reached by a
 * UNIX socket, whatever the route. */
#ifndef RUNTIME_MEMBERSHIP_CONNECT_DIAL_H
#define RUNTIME_MEMBERSHIP_CONNECT_DIAL_H

#include <sys/un.h>

#include "runtime/membership/connect/descriptor.h"
#include "runtime/membership/peers.h"
#include "topo/base/clock.h"

/* Long enough for two lost SYNs. */
#define DIAL_TIME (5 * SECOND)

#define ROUTE_ANY (-2) /* the management network, else the first rail that answers */

/* Who in the called process takes the connection. */
enum purpose {
    PURPOSE_DATA,
    PURPOSE_HEARTBEAT,
    PURPOSE_SETUP,
    PURPOSE_DEVICE,
    PURPOSE_SHRINK,
    PURPOSE_REPORT,
    PURPOSE_COUNT,
};

struct dial_tag {
    uint32_t purpose;
    uint32_t detail; /* the caller's own */
    uint64_t team;   /* 0 if it is for none */
};

/* The first bytes on a connection. The token is the called peer's own, and new for each peer table.
 * So it tells nothing to a stranger who takes over a dead rank's port. */
struct greeting {
    uint8_t token[TOKEN_SIZE];
    struct dial_tag tag;
    int64_t peer;
};

struct greeting dial_greeting(const struct peers *peers, int peer, struct dial_tag tag);
socklen_t dial_local_address(uint64_t id, struct sockaddr_un *address);

/* Starts to connect on one route, and leaves the greeting to the caller. Returns the descriptor, or
 * -1 with errno set. */
int dial_start(const struct peers *peers, int peer, int route);

/* Connects and greets, which may block for DIAL_TIME. Returns the descriptor, or -1 with errno set:
 * ECONNREFUSED means that the peer is gone. */
int dial(const struct peers *peers, int peer, int route, struct dial_tag tag);

/* The same on whichever route from `*route` on answers first, which it stores there. */
int dial_from(const struct peers *peers, int peer, int *route, struct dial_tag tag);

#endif
