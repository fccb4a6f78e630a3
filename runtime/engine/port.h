/* A lane's transports, and the one way to wait on them: spin briefly, then sleep. */
#ifndef RUNTIME_ENGINE_PORT_H
#define RUNTIME_ENGINE_PORT_H

#include "runtime/control/watch/monitor.h"
#include "runtime/transport/transport.h"

struct port {
    const struct roster *roster;
    struct health *health;
    struct monitor *monitor;
    struct transport *local;
    struct transport *remote; /* NULL on one host */
    int nudge;                /* an event that also ends a sleep, or -1 */

    /* Set while the program's own thread is the one waiting. */
    const ct_group_config *caller;

    bool crowded;     /* the host has more ranks than CPUs, so spinning would hold up the peer */
    unsigned turns;   /* since anything last moved */
    int64_t since;    /* the same in time, once it is worth a look at the clock */
    int64_t patience; /* how long to stay awake */
    int64_t next_check;
    bool armed;
    int suspect; /* a peer that has left, or -1 */
    struct poll_set sleep;
};

static inline struct transport *port_transport(const struct port *port, int peer)
{
    return roster_is_local(port->roster, peer) ? port->local : port->remote;
}

/* Call this when nothing can move, then try everything again. `peer` is who is awaited, or -1.
 * Returns -1 once the group has failed. */
int port_wait(struct port *port, int peer);

void port_end_wait(struct port *port);

/* Call this when something has moved. */
static inline void port_moved(struct port *port)
{
    if (port->turns)
        port_end_wait(port);
}

/* Waits until what was sent needs no more help. */
int port_flush(struct port *port);

/* Waits until what was sent has arrived, the group fails, or `deadline`. */
void port_settle(struct port *port, int64_t deadline);

/* Lets the transports look after themselves between operations. */
void port_tend(struct port *port);

void port_release(struct port *port);

#endif
