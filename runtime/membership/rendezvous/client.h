#ifndef RUNTIME_MEMBERSHIP_RENDEZVOUS_CLIENT_H
#define RUNTIME_MEMBERSHIP_RENDEZVOUS_CLIENT_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/membership/rendezvous/protocol.h"
#include "topo/base/error.h"

struct rendezvous_client {
    int fd;
    int rank, size;
    struct error error; /* why an all-gather failed; empty until one does */
};

/* Connects as the environment says. Without a launcher, the client is rank 0 of 1. */
int rendezvous_connect(struct rendezvous_client *client, int64_t patience, bool as_survivor,
                       struct error *error);

/* Without `succeeded`, the launcher takes this rank for dead unless it has connected again. */
void rendezvous_disconnect(struct rendezvous_client *client, bool succeeded);

/* Waits for the other survivors, and replaces the rank and size with those among them. */
int rendezvous_await_survivors(struct rendezvous_client *client);

/* Between all-gathers: whether the next is sure to fail. */
bool rendezvous_has_failed(void *client);

/* Returns a connection to the first of "ADDRESS:PORT,..." that replies, or -1 with errno set. */
int endpoints_greet(const char *endpoints, const void *greeting, size_t greeting_size, void *reply,
                    size_t reply_size, int64_t patience);

/* A ct_allgather_fn. */
int rendezvous_allgather(void *client, const void *mine, void *all, size_t bytes);

#endif
