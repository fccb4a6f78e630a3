/* The receiving end of a TCP link. */
#ifndef RUNTIME_TRANSPORT_TCP_RECEIVER_H
#define RUNTIME_TRANSPORT_TCP_RECEIVER_H

#include "runtime/transport/tcp/wire.h"

struct receiver;

struct receiver *receiver_create(struct tcp_context *context);
void receiver_destroy(struct receiver *receiver);

/* Takes over the connection, whose tag is its generation. */
void receiver_adopt(struct receiver *receiver, struct connection *connection);

const struct fragment *receiver_peek(struct receiver *receiver, void *destination, size_t room);

/* Returns whether the sender now needs an acknowledgement soon. */
bool receiver_release(struct receiver *receiver);

/* Sends what is owed: if `urgent_only`, only what holds one of the sender's slabs. */
void receiver_acknowledge(struct receiver *receiver, bool urgent_only);

/* Tells the sender that nothing more will be read. */
void receiver_say_farewell(struct receiver *receiver);

void receiver_arm(struct receiver *receiver, struct poll_set *set);

#endif
