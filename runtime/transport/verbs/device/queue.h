/* Reliable queue pairs. */
#ifndef RUNTIME_TRANSPORT_VERBS_DEVICE_QUEUE_H
#define RUNTIME_TRANSPORT_VERBS_DEVICE_QUEUE_H

#include "runtime/transport/verbs/device/port.h"

#define SEND_DEPTH 128
#define RECEIVE_DEPTH 128

struct traffic_policy {
    int service_level;
    int traffic_class;
    int timeout; /* a packet is sent again after 4.096 us x 2^timeout, six times; 0 if unset */
};

/* One end of a connection, as told to the other. */
struct queue_address {
    struct port_address port;
    uint32_t number; /* 0 where there is no queue pair */
    uint32_t first_packet;
};

int traffic_policy_read(struct traffic_policy *policy, struct error *error);

/* For a connection that no other rail can replace, which may be silent for up to `patience`
 * nanoseconds (0: for ever). */
struct traffic_policy traffic_policy_for_last_rail(const struct traffic_policy *policy,
                                                   int64_t patience);

/* Proves that the port can make a queue pair, and sets its `inline_bytes`. */
int queue_try(struct rdma_port *port, struct error *error);

/* A queue pair that is ready to be given receives, or NULL. */
struct ibv_qp *queue_create(const struct rdma_port *port, struct ibv_cq *cq,
                            struct queue_address *address, struct error *error);

/* Makes it ready to receive and to send. */
int queue_connect(struct ibv_qp *qp, const struct rdma_port *port, const struct queue_address *mine,
                  const struct queue_address *theirs, const struct traffic_policy *policy,
                  struct error *error);

/* Stops all its traffic. Unfinished requests complete with an error. */
void queue_halt(struct ibv_qp *qp);

struct ibv_ah_attr queue_route(const struct rdma_port *port, const struct port_address *to,
                               const struct traffic_policy *policy);

#endif
