/* torchrun's c10d rendezvous numbers nodes by sorting the text of their addresses, and whichever
 * sorts first is dialled. That may be any node: after a failure, or in a rendezvous of its own. So
 * each gets its real address, spelled so that it sorts in the plan's order.
 *
 * The first node has the usual form, "10.0.0.1". The others have an IPv4-mapped IPv6 address, as in
 * "::ffff:10.0.0.2", whose letter case and optional zeros carry the order. */
#ifndef LAUNCHER_BINDING_LOCAL_ADDRESS_H
#define LAUNCHER_BINDING_LOCAL_ADDRESS_H

#include <netinet/in.h>
#include <stdint.h>

#define LOCAL_ADDRESS_MAX_HOSTS 5457

/* This host's IPv4 address in host byte order, or 0. `name`, which may be NULL, is tried first. */
uint32_t local_address_find(const char *name);

/* `node_rank` is below `hosts`, which is at most LOCAL_ADDRESS_MAX_HOSTS. */
void local_address_spell(uint32_t address, int node_rank, int hosts, char text[INET6_ADDRSTRLEN]);

#endif
