/* The one epoll set of a process, and what it has said of each descriptor. */
#ifndef RUNTIME_TRANSPORT_POLLER_H
#define RUNTIME_TRANSPORT_POLLER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>

#include "topo/base/error.h"

struct poller {
    int epoll;
    int wake; /* an event that ends a sleep */
    /* By descriptor. Edges set bits, and the owner clears them when a call comes up short. */
    uint32_t *ready;
    size_t capacity;
};

struct poller_events {
    int count;
    struct epoll_event items[64];
};

/* Close it in any case. */
int poller_open(struct poller *poller, struct error *error);
void poller_close(struct poller *poller);

/* Watches `fd` until it is closed. Returns -1 with errno set. */
int poller_add(struct poller *poller, int fd, uint32_t events);

/* Takes the edges that have come. */
void poller_collect(struct poller *poller);

/* Sleeps for at most `timeout` nanoseconds. It needs no lock, but one thread at a time may do it.
 */
void poller_sleep(const struct poller *poller, int64_t timeout, struct poller_events *events);
void poller_note(struct poller *poller, const struct poller_events *events);

#endif
