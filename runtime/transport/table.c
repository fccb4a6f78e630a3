#include "runtime/transport/transport.h"

extern const struct transport_ops mpi_transport, verbs_transport, tcp_transport;

const struct transport_ops *const transports[] = {&mpi_transport, &verbs_transport, &tcp_transport,
                                                  NULL};
