#include "runtime/transport/verbs/device/queue.h"

#include "topo/base/array.h"
#include "topo/base/clock.h"

#define DEFAULT_TIMEOUT 18
#define SHORTEST_TIMEOUT 14
#define LONGEST_TIMEOUT 22
#define TIMEOUT_UNIT INT64_C(4096) /* nanoseconds */
#define RETRIES 6                  /* Soft-RoCE takes 7 to mean for ever */
#define RETRY_FOR_EVER 7           /* when the peer has no receive posted */
#define RNR_PAUSE_640_US 12
#define PACKET_NUMBER_MASK 0xffffff
#define HOP_LIMIT 255

int queue_timeout_within(int64_t patience)
{
    int timeout = LONGEST_TIMEOUT;
    while (patience && timeout > SHORTEST_TIMEOUT &&
           (RETRIES + 1) * (TIMEOUT_UNIT << timeout) > patience)
        timeout--;
    return timeout;
}

static struct ibv_qp_init_attr attributes_for(const struct rdma_port *port, struct ibv_cq *cq,
                                              struct ibv_srq *shared)
{
    return (struct ibv_qp_init_attr){
        .send_cq = cq,
        .recv_cq = cq,
        .srq = shared,
        .qp_type = IBV_QPT_RC,
        .cap = {.max_send_wr = SEND_DEPTH,
                .max_recv_wr = shared ? 0 : OWN_RECEIVES,
                .max_send_sge = 1,
                .max_recv_sge = !shared,
                .max_inline_data = port->inline_asked},
    };
}

int queue_try(struct rdma_port *port, struct error *error)
{
    /* No query tells how much a device takes inline. With the headers of a send, the first three
     * sizes fill whole 64-byte blocks of a ConnectX send queue. */
    static const uint32_t sizes[] = {236, 108, 44, 0};
    struct ibv_cq *cq = ibv.create_cq(port->context, SEND_DEPTH + OWN_RECEIVES, NULL, NULL, 0);
    if (!cq)
        return verbs_error(error, "create a completion queue", port->name, errno);
    struct ibv_qp *qp = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(sizes) && !qp; i++) {
        port->inline_asked = sizes[i];
        struct ibv_qp_init_attr wanted = attributes_for(port, cq, NULL);
        qp = ibv.create_qp(port->pd, &wanted);
    }
    if (qp)
        ibv.destroy_qp(qp);
    else
        verbs_explain(error, "create a reliable connection", port->name, errno);
    ibv.destroy_cq(cq);
    return qp ? 0 : -1;
}

struct ibv_qp *queue_create(const struct rdma_port *port, struct ibv_cq *cq, struct ibv_srq *shared,
                            struct queue_address *address, struct error *error)
{
    struct ibv_qp_init_attr wanted = attributes_for(port, cq, shared);
    struct ibv_qp *qp = ibv.create_qp(port->pd, &wanted);
    if (!qp) {
        verbs_explain(error, "create a queue pair", port->name, errno);
        return NULL;
    }
    struct ibv_qp_attr initial = {
        .qp_state = IBV_QPS_INIT,
        .port_num = (uint8_t)port->number,
        .pkey_index = port->traffic.pkey_index,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ,
    };
    int status = ibv.modify_qp(
        qp, &initial, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    if (status != 0) {
        verbs_explain(error, "initialise a queue pair", port->name, status);
        ibv.destroy_qp(qp);
        return NULL;
    }
    address->port = port->address;
    address->number = qp->qp_num;
    address->inline_bytes = MIN(wanted.cap.max_inline_data, LARGEST_INLINE);
    /* Numbers are reused, so an earlier connection's late packets must not fit this one. */
    address->first_packet = (uint32_t)clock_now() & PACKET_NUMBER_MASK;
    return qp;
}

static struct ibv_ah_attr find_route(const struct rdma_port *port, const struct port_address *to)
{
    struct ibv_ah_attr route = {
        .dlid = to->ethernet ? 0 : to->lid,
        .sl = port->traffic.service_level,
        .port_num = (uint8_t)port->number,
    };
    bool other_subnet = memcmp(port->address.gid, to->gid, sizeof to->gid / 2) != 0;
    if (port->address.needs_grh || to->needs_grh || other_subnet) {
        route.is_global = 1;
        memcpy(route.grh.dgid.raw, to->gid, sizeof to->gid);
        route.grh.sgid_index = (uint8_t)port->gid_index;
        route.grh.hop_limit = HOP_LIMIT;
        route.grh.traffic_class = port->traffic.traffic_class;
    }
    return route;
}

int queue_connect(struct ibv_qp *qp, const struct rdma_port *port, const struct queue_address *mine,
                  const struct queue_address *theirs, int timeout, struct error *error)
{
    if (port->address.ethernet != theirs->port.ethernet)
        return error_set(error, "%s and its peer are not both InfiniBand or both RoCE", port->name);
    struct ibv_qp_attr receiving = {
        .qp_state = IBV_QPS_RTR,
        .ah_attr = find_route(port, &theirs->port),
        .path_mtu = MIN(port->address.mtu, theirs->port.mtu),
        .dest_qp_num = theirs->number,
        .rq_psn = theirs->first_packet,
        .max_dest_rd_atomic = port->address.reads_served,
        .min_rnr_timer = RNR_PAUSE_640_US,
    };
    struct ibv_qp_attr sending = {
        .qp_state = IBV_QPS_RTS,
        .sq_psn = mine->first_packet,
        .max_rd_atomic = (uint8_t)MIN(port->reads_issued, theirs->port.reads_served),
        .timeout = (uint8_t)(timeout ? timeout : DEFAULT_TIMEOUT),
        .retry_cnt = RETRIES,
        .rnr_retry = RETRY_FOR_EVER,
    };
    int status =
        ibv.modify_qp(qp, &receiving,
                      IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                          IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    if (status == 0)
        status = ibv.modify_qp(qp, &sending,
                               IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
                                   IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY);
    return status == 0 ? 0 : verbs_error(error, "connect a queue pair", port->name, status);
}

void queue_halt(struct ibv_qp *qp)
{
    struct ibv_qp_attr halted = {.qp_state = IBV_QPS_ERR};
    ibv.modify_qp(qp, &halted, IBV_QP_STATE);
}
