/* The sending end of a TCP link. */
#ifndef RUNTIME_TRANSPORT_TCP_SENDER_H
#define RUNTIME_TRANSPORT_TCP_SENDER_H

#include "runtime/transport/tcp/wire.h"

struct sender;

struct sender *sender_create(struct tcp_context *context, int peer);
void sender_destroy(struct sender *sender);

void *sender_reserve(struct sender *sender, rail_mask rails, size_t *bytes);
void sender_commit(struct sender *sender, const struct signature *signature, size_t bytes);

/* Writes what the sockets will take. Returns whether it wrote anything. */
bool sender_flush(struct sender *sender);
bool sender_is_flushed(const struct sender *sender);

/* Reads acknowledgements, if any are due. */
void sender_collect(struct sender *sender);
bool sender_is_settled(const struct sender *sender);

/* Looks for dead rails. Call it a few times a second. */
void sender_inspect(struct sender *sender, int64_t now);

/* With `for_acknowledgements`, also if this link is not the one that is waiting. */
void sender_arm(const struct sender *sender, bool for_acknowledgements, struct poll_set *set);

void sender_meter(const struct sender *sender,
                  void (*visit)(void *context, const struct link_meter *), void *context);

#endif
