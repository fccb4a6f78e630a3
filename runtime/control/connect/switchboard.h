/* Opens authenticated stream connections between a group's ranks. A thread of its own accepts them
 * and drops strangers, so dialling needs no help from the rank that is called. Thread-safe. */
#ifndef RUNTIME_CONTROL_CONNECT_SWITCHBOARD_H
#define RUNTIME_CONTROL_CONNECT_SWITCHBOARD_H

#include "runtime/control/health.h"
#include "topo/base/clock.h"

/* Long enough for two lost SYNs. */
#define DIAL_TIME (5 * SECOND)

/* Who in the called rank takes the connection. */
enum purpose {
    PURPOSE_COLLECTIVES,
    PURPOSE_MESSAGES,
    PURPOSE_HEARTBEAT,
    PURPOSE_MEMORY,
    PURPOSE_DEVICE,
    PURPOSE_REGROUP,
    PURPOSE_REPORT,
    PURPOSE_COUNT,
};

/* Besides a rail's number, a route may be: */
enum {
    ROUTE_MANAGEMENT = -1,
    ROUTE_ANY = -2, /* the management network, else the first rail that answers */
};

struct connection {
    int fd; /* non-blocking; close it with descriptor_close() */
    int peer;
    int route;
    uint32_t tag; /* the caller's own */
};

struct switchboard;

/* Starts listening, and fills in how to get here. */
struct switchboard *switchboard_create(struct contact *contact, struct error *error);

/* Starts answering. `health` and its roster must outlive the switchboard. */
int switchboard_open(struct switchboard *board, struct health *health, struct error *error);
void switchboard_destroy(struct switchboard *board);

/* Connects, which may block for a few seconds on a dead route. Ranks on this host are reached by a
 * UNIX socket whatever the route. Returns the descriptor, or -1 with errno set: ECONNREFUSED means
 * that the rank is gone. */
int switchboard_dial(struct switchboard *board, int peer, int route, enum purpose purpose,
                     uint32_t tag);

/* The same, giving each route `time` nanoseconds to answer. */
int switchboard_dial_within(struct switchboard *board, int peer, int route, enum purpose purpose,
                            uint32_t tag, int64_t time);

/* Takes the oldest waiting connection, if any. Without one this is a single load. */
bool switchboard_take(struct switchboard *board, enum purpose purpose,
                      struct connection *connection);

/* Readable while connections wait. */
int switchboard_event(struct switchboard *board, enum purpose purpose);

/* Sleeps until a connection waits. Returns -1 with errno set at `deadline`, or if this rank cannot
 * accept any. */
int switchboard_await(struct switchboard *board, enum purpose purpose, int64_t deadline);

#endif
