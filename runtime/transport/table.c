#include "runtime/transport/transport.h"

extern const struct transport_ops verbs_transport, tcp_transport;

const struct transport_ops *const transports[] = {&verbs_transport, &tcp_transport, NULL};
