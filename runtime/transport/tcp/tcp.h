/* The transport between hosts over IP, on all rails at once. */
#ifndef RUNTIME_TRANSPORT_TCP_TCP_H
#define RUNTIME_TRANSPORT_TCP_TCP_H

#include "runtime/transport/transport.h"

struct transport *tcp_transport_create(const struct transport_config *config, struct error *error);

#endif
