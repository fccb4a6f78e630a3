/* Queue pairs at work: posting requests, and taking their completions. */
#include <fcntl.h>

#include "runtime/verbs/lane/lane.h"

#define PATH_COMPLETIONS (SEND_DEPTH + RECEIVE_DEPTH)
#define FIRST_QUEUE_PATHS 4
#define SIGNAL_INTERVAL 16
#define POLL_BATCH 16

/* A request's id: the low half of its ticket, the peer, the rail, and whether it is a receive. A
 * failed completion tells nothing else. */
#define RECEIVE_BIT 1U

static uint64_t request_id(const struct link *link, int rail, uint64_t ticket)
{
    return ticket << 32 | ((uint32_t)link->peer * MAX_RAILS + rail) << 1;
}

static int open_channel(struct lane *lane, int rail, struct error *error)
{
    const struct rdma_port *port = &lane->verbs->ports[rail];
    struct ibv_comp_channel *channel = ibv.create_comp_channel(port->context);
    if (!channel)
        return verbs_error(error, "create a completion channel", port->name, errno);
    lane->channels[rail] = channel;
    if (fcntl(channel->fd, F_SETFL, fcntl(channel->fd, F_GETFL) | O_NONBLOCK) < 0)
        return verbs_error(error, "set up a completion channel", port->name, errno);
    return 0;
}

/* Each of a rail's queues is twice the last, so that there are few to poll. */
static int find_queue(struct lane *lane, int rail, struct ibv_cq **cq, struct error *error)
{
    const struct rdma_port *port = &lane->verbs->ports[rail];
    int capacity = FIRST_QUEUE_PATHS;
    for (size_t i = 0; i < lane->queue_count; i++) {
        struct completions *queue = &lane->queues[i];
        if (queue->rail != rail)
            continue;
        if (queue->used < queue->capacity) {
            queue->used++;
            *cq = queue->cq;
            return 0;
        }
        capacity = 2 * queue->capacity;
    }
    if (!lane->channels[rail] && open_channel(lane, rail, error) < 0)
        return -1;
    if (ARRAY_RESERVE(&lane->queues, &lane->queue_capacity, lane->queue_count + 1) < 0)
        return error_no_memory(error);
    capacity = MAX(1, MIN(capacity, port->max_completions / PATH_COMPLETIONS));
    int vector = lane->config.roster->rank % MAX(port->context->num_comp_vectors, 1);
    *cq = ibv.create_cq(port->context, capacity * PATH_COMPLETIONS, NULL, lane->channels[rail],
                        vector);
    if (!*cq)
        return verbs_error(error, "create a completion queue", port->name, errno);
    lane->queues[lane->queue_count++] = (struct completions){*cq, rail, capacity, 1};
    return 0;
}

/* An immediate value uses up a receive, which needs no buffer. */
static int post_receive(const struct link *link, int rail)
{
    struct ibv_recv_wr request = {.wr_id = request_id(link, rail, 0) | RECEIVE_BIT}, *refused;
    return ibv_post_recv(link->paths[rail].qp, &request, &refused);
}

int path_create(struct link *link, int rail, struct error *error)
{
    const struct rdma_port *port = &link->lane->verbs->ports[rail];
    struct path *path = &link->paths[rail];
    struct ibv_cq *cq;
    if (find_queue(link->lane, rail, &cq, error) < 0)
        return -1;
    path->qp = queue_create(port, cq, &path->address, error);
    if (!path->qp)
        return -1;
    for (int i = 0; i < RECEIVE_DEPTH; i++) {
        int status = post_receive(link, rail);
        if (status != 0)
            return verbs_error(error, "post a receive", port->name, status);
    }
    return 0;
}

struct ticket path_post(struct link *link, int rail, struct ibv_send_wr *request)
{
    struct path *path = &link->paths[rail];
    uint64_t number = path->posted + 1;
    if (number - path->signalled >= SIGNAL_INTERVAL)
        request->send_flags |= IBV_SEND_SIGNALED;
    request->wr_id = request_id(link, rail, number);
    struct ibv_send_wr *refused;
    if (ibv_post_send(path->qp, request, &refused) != 0) {
        link_lose_rail(link, rail, "the device refused a request");
        return (struct ticket){.rail = NO_RAIL};
    }
    path->posted = number;
    if (request->send_flags & IBV_SEND_SIGNALED)
        path->signalled = number;
    return (struct ticket){rail, number};
}

struct ticket path_write(struct link *link, int rail, size_t offset, size_t bytes,
                         struct immediate immediate, bool signalled)
{
    bool fits_inline = bytes <= link->lane->verbs->ports[rail].inline_bytes;
    struct ibv_sge source = {.addr = (uintptr_t)link->mailboxes.outbox + offset,
                             .length = (uint32_t)bytes,
                             .lkey = link->mailboxes.region->keys[rail]->lkey};
    struct ibv_send_wr request = {
        .sg_list = &source,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
        .send_flags = (fits_inline ? IBV_SEND_INLINE : 0) |
                      (signalled || !fits_inline ? IBV_SEND_SIGNALED : 0),
        .imm_data = immediate_pack(immediate),
        .wr.rdma = {link->peer_mailbox + offset, link->paths[rail].mailbox_key},
    };
    return path_post(link, rail, &request);
}

void path_time(struct link *link, struct stopwatch *stopwatch, struct ticket ticket)
{
    if (stopwatch->last <= link->paths[ticket.rail].completed)
        stopwatch->since = lane_tick(link->lane);
    stopwatch->last = ticket.number;
}

static void take_lap(struct stopwatch *stopwatch, uint64_t completed_before, int64_t now)
{
    if (stopwatch->last <= completed_before)
        return;
    stopwatch->total += now - stopwatch->since;
    stopwatch->since = now;
}

static void take_completion(struct lane *lane, const struct ibv_wc *completion)
{
    uint32_t where = (uint32_t)completion->wr_id >> 1;
    struct link *link = lane->links[where / MAX_RAILS];
    int rail = (int)(where % MAX_RAILS);
    struct path *path = &link->paths[rail];
    if (link->lost & RAIL(rail))
        return; /* both ends repeat all that the rail may not have delivered */
    if (completion->status == IBV_WC_RETRY_EXC_ERR) {
        link_lose_rail(link, rail, "packets go unanswered");
    } else if (completion->status != IBV_WC_SUCCESS) {
        link_lose_rail(link, rail, ibv.wc_status_str(completion->status));
    } else if (completion->wr_id & RECEIVE_BIT) {
        link_take_immediate(link, rail, immediate_unpack(completion->imm_data));
        if (link->alive & RAIL(rail) && post_receive(link, rail) != 0)
            link_lose_rail(link, rail, "the device refused a receive");
    } else {
        take_lap(&path->writing, path->completed, lane->watched_ns);
        take_lap(&path->reading, path->completed, lane->watched_ns);
        path->completed += (uint32_t)((completion->wr_id >> 32) - path->completed);
        link_report_losses(link);
    }
    link_pump(link);
}

static void lose_queue(struct lane *lane, int rail)
{
    for (struct link *link = lane->first_link; link; link = link->next) {
        link_lose_rail(link, rail, "its completion queue failed");
        link_pump(link);
    }
}

bool paths_poll(struct lane *lane)
{
    bool happened = false;
    for (size_t i = 0; i < lane->queue_count; i++) {
        struct ibv_wc completions[POLL_BATCH];
        int count;
        do {
            count = ibv_poll_cq(lane->queues[i].cq, POLL_BATCH, completions);
            for (int k = 0; k < count; k++)
                take_completion(lane, &completions[k]);
            happened |= count > 0;
        } while (count == POLL_BATCH);
        if (count < 0)
            lose_queue(lane, lane->queues[i].rail);
    }
    return happened;
}

void paths_arm(struct lane *lane, struct poll_set *set)
{
    size_t armed = 0;
    for (int rail = 0; rail < lane->verbs->rail_count; rail++) {
        struct ibv_cq *cq;
        void *unused;
        while (lane->channels[rail] && ibv.get_cq_event(lane->channels[rail], &cq, &unused) == 0)
            ibv.ack_cq_events(cq, 1);
    }
    /* Only later completions raise an event, so take the earlier ones. That may add a queue. */
    while (armed < lane->queue_count) {
        for (; armed < lane->queue_count; armed++)
            ibv_req_notify_cq(lane->queues[armed].cq, 0);
        paths_poll(lane);
    }
    for (int rail = 0; rail < lane->verbs->rail_count; rail++)
        if (lane->channels[rail])
            poll_set_add(set, lane->channels[rail]->fd, POLLIN);
}

void paths_release(struct lane *lane)
{
    for (size_t i = 0; i < lane->queue_count; i++)
        ibv.destroy_cq(lane->queues[i].cq);
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (lane->channels[rail])
            ibv.destroy_comp_channel(lane->channels[rail]);
    free(lane->queues);
}
