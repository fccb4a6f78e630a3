/* Reliable queue pairs. */
#ifndef RUNTIME_TRANSPORT_VERBS_DEVICE_QUEUE_H
#define RUNTIME_TRANSPORT_VERBS_DEVICE_QUEUE_H

#include "runtime/transport/verbs/device/port.h"

#define SEND_DEPTH 128
#define OWN_RECEIVES 32 /* of a queue pair that has no shared receive queue */
#define LARGEST_INLINE 1024

/* One end of a connection, as told to the other. */
struct queue_address {
    struct port_address port;
    uint32_t number; /* 0 where there is no queue pair */
    uint32_t first_packet;
    uint32_t inline_bytes; /* that the device has granted */
};

/* The timeout for a connection that no other rail can replace, which may be silent for up to
 * `patience` nanoseconds (0: for ever). */
int queue_timeout_within(int64_t patience);

/* Proves that the port can make a queue pair, and sets its `inline_asked`. */
int queue_try(struct rdma_port *port, struct error *error);

/* A queue pair that is ready to be given receives, or NULL. `shared` may be NULL. */
struct ibv_qp *queue_create(const struct rdma_port *port, struct ibv_cq *cq, struct ibv_srq *shared,
                            struct queue_address *address, struct error *error);

/* Makes it ready to receive and to send. `timeout` is as in struct site. */
int queue_connect(struct ibv_qp *qp, const struct rdma_port *port, const struct queue_address *mine,
                  const struct queue_address *theirs, int timeout, struct error *error);

/* Stops all its traffic. Unfinished requests complete with an error. */
void queue_halt(struct ibv_qp *qp);

#endif
