/* Queue pairs at work: posting requests, and taking their completions. */
#include <fcntl.h>

#include "runtime/transport/verbs/path/path.h"

#define PATH_COMPLETIONS (SEND_DEPTH + RECEIVE_DEPTH)
#define FIRST_QUEUE_PATHS 4
#define SIGNAL_INTERVAL 16
#define POLL_BATCH 16
#define LONGEST_LOOK_AWAY MILLISECOND

/* A request's id: the low half of its number, the path, and whether it is a receive. A failed
 * completion tells nothing else. */
#define RECEIVE_BIT 1U

static uint64_t request_id(const struct rdma_path *rdma, uint64_t number)
{
    return number << 32 | rdma->number << 1;
}

static int open_channel(struct verbs *verbs, int rail, struct error *error)
{
    const struct rdma_port *port = &verbs->ports[rail];
    struct ibv_comp_channel *channel = ibv.create_comp_channel(port->context);
    if (!channel)
        return verbs_error(error, "create a completion channel", port->name, errno);
    verbs->channels[rail] = channel;
    if (fcntl(channel->fd, F_SETFL, fcntl(channel->fd, F_GETFL) | O_NONBLOCK) < 0 ||
        poller_add(verbs->base.worker->poller, channel->fd, EPOLLIN) < 0)
        return verbs_error(error, "set up a completion channel", port->name, errno);
    return 0;
}

/* Each of a rail's queues is twice the last, so that there are few to poll. */
static int find_queue(struct verbs *verbs, int rail, struct ibv_cq **cq, struct error *error)
{
    const struct rdma_port *port = &verbs->ports[rail];
    int capacity = FIRST_QUEUE_PATHS;
    for (size_t i = 0; i < verbs->queue_count; i++) {
        struct completions *queue = &verbs->queues[i];
        if (queue->rail != rail)
            continue;
        if (queue->used < queue->capacity) {
            queue->used++;
            *cq = queue->cq;
            return 0;
        }
        capacity = 2 * queue->capacity;
    }
    if (!verbs->channels[rail] && open_channel(verbs, rail, error) < 0)
        return -1;
    if (ARRAY_RESERVE(&verbs->queues, &verbs->queue_capacity, verbs->queue_count + 1) < 0)
        return error_no_memory(error);
    capacity = MAX(1, MIN(capacity, port->max_completions / PATH_COMPLETIONS));
    int vector = verbs->base.worker->peers->self % MAX(port->context->num_comp_vectors, 1);
    *cq = ibv.create_cq(port->context, capacity * PATH_COMPLETIONS, NULL, verbs->channels[rail],
                        vector);
    if (!*cq)
        return verbs_error(error, "create a completion queue", port->name, errno);
    verbs->queues[verbs->queue_count++] = (struct completions){*cq, rail, capacity, 1};
    return 0;
}

/* An immediate value uses up a receive, which needs no buffer. */
static int post_receive(const struct rdma_path *rdma)
{
    struct ibv_recv_wr request = {.wr_id = request_id(rdma, 0) | RECEIVE_BIT}, *refused;
    return ibv_post_recv(rdma->qp, &request, &refused);
}

static int create_queue_pair(struct rdma_path *rdma, struct ibv_cq *cq, struct error *error)
{
    const struct rdma_port *port = &rdma->verbs->ports[rdma->path->rail];
    rdma->cq = cq;
    if (!(rdma->qp = queue_create(port, cq, &rdma->address, error)))
        return -1;
    for (int i = 0; i < RECEIVE_DEPTH; i++) {
        int status = post_receive(rdma);
        if (status != 0)
            return verbs_error(error, "post a receive", port->name, status);
    }
    return 0;
}

static int create(struct path *path, struct error *error)
{
    struct verbs *verbs = verbs_of(path);
    struct rdma_path *rdma;
    if (ARRAY_RESERVE(&verbs->paths, &verbs->path_capacity, verbs->path_count + 1) < 0 ||
        !(rdma = malloc(sizeof *rdma)))
        return error_set(error, "is out of memory");
    *rdma = (struct rdma_path){path, verbs, (uint32_t)verbs->path_count, .dialled.fd = -1,
                               .answered.fd = -1};
    path->state = verbs->paths[verbs->path_count++] = rdma;
    struct ibv_cq *cq;
    if (arena_take_mailboxes(&verbs->arena, verbs->ports, &rdma->mailboxes, error) < 0 ||
        find_queue(verbs, path->rail, &cq, error) < 0)
        return -1;
    return create_queue_pair(rdma, cq, error);
}

/* The old queue pair was halted long ago, so none of its completions is left. */
void rdma_path_reset(struct path *path)
{
    struct rdma_path *rdma = path->state;
    struct ibv_cq *cq = rdma->cq;
    if (rdma->qp)
        ibv.destroy_qp(rdma->qp);
    *rdma = (struct rdma_path){path,
                               rdma->verbs,
                               rdma->number,
                               .mailboxes = rdma->mailboxes,
                               .dialled.fd = -1,
                               .answered.fd = -1};
    rdma->verbs->down &= ~RAIL(path->rail); /* the trial will show */
    if (create_queue_pair(rdma, cq, NULL) < 0)
        path_fail(path, "the device gives no queue pair");
}

struct rdma_path *rdma_path_of(struct path *path)
{
    struct error error;
    if (!path->state && create(path, &error) < 0)
        path_fail_here(path, error.text);
    return path->failed ? NULL : path->state;
}

static int64_t tick(struct verbs *verbs)
{
    int64_t now = clock_now(), passed = now - verbs->last_look;
    verbs->last_look = now;
    return verbs->watched += verbs->armed ? passed : MIN(passed, LONGEST_LOOK_AWAY);
}

uint64_t rdma_path_post(struct rdma_path *rdma, struct ibv_send_wr *request,
                        struct stopwatch *stopwatch)
{
    uint64_t number = ++rdma->posted;
    if (stopwatch || number - rdma->signalled >= SIGNAL_INTERVAL)
        request->send_flags |= IBV_SEND_SIGNALED;
    if (request->send_flags & IBV_SEND_SIGNALED)
        rdma->signalled = number;
    request->wr_id = request_id(rdma, number);
    struct ibv_send_wr *refused;
    if (ibv_post_send(rdma->qp, request, &refused) != 0)
        path_fail(rdma->path, "the device refused a request");
    if (stopwatch && stopwatch->last <= rdma->completed)
        stopwatch->since = tick(rdma->verbs);
    if (stopwatch)
        stopwatch->last = number;
    return number;
}

uint64_t rdma_path_write(struct rdma_path *rdma, enum record_kind kind, size_t offset, size_t bytes,
                         bool signalled)
{
    struct inbound *in = &rdma->in;
    int rail = rdma->path->rail;
    bool fits_inline = bytes <= rdma->verbs->ports[rail].inline_bytes;
    struct ibv_send_wr request = {
        .sg_list = &(struct ibv_sge){(uintptr_t)rdma->mailboxes.outbox + offset, (uint32_t)bytes,
                                     rdma->mailboxes.region->keys[rail]->lkey},
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
        .send_flags = (fits_inline ? IBV_SEND_INLINE : 0) | (signalled ? IBV_SEND_SIGNALED : 0),
        .imm_data =
            immediate_pack((struct immediate){kind, (uint32_t)bytes, (uint32_t)in->released}),
        .wr.rdma = {rdma->peer_mailbox + offset, rdma->peer_key},
    };
    in->credited = in->released;
    in->uncredited_bytes = 0;
    in->notice_due = false;
    return rdma_path_post(rdma, &request, fits_inline ? NULL : &rdma->writing);
}

static void take_lap(struct stopwatch *stopwatch, uint64_t completed_before, int64_t now)
{
    if (stopwatch->last <= completed_before)
        return;
    stopwatch->total += now - stopwatch->since;
    stopwatch->since = now;
}

static void take_immediate(struct rdma_path *rdma, struct immediate immediate)
{
    rdma->ready = true;
    outbound_take_credit(rdma, immediate.released);
    if (immediate.kind == RECORD_NOTICE)
        memcpy(&rdma->read_by_peer, rdma->mailboxes.inbox, sizeof rdma->read_by_peer);
    else
        inbound_take_record(rdma, immediate);
    if (post_receive(rdma) != 0)
        path_fail(rdma->path, "the device refused a receive");
}

static void take_completion(struct verbs *verbs, const struct ibv_wc *completion)
{
    struct rdma_path *rdma = verbs->paths[(uint32_t)completion->wr_id >> 1];
    if (rdma->path->failed)
        return;
    if (completion->status == IBV_WC_RETRY_EXC_ERR) {
        path_fail(rdma->path, "packets go unanswered");
    } else if (completion->status != IBV_WC_SUCCESS) {
        path_fail(rdma->path, ibv.wc_status_str(completion->status));
    } else if (completion->wr_id & RECEIVE_BIT) {
        take_immediate(rdma, immediate_unpack(completion->imm_data));
    } else {
        take_lap(&rdma->writing, rdma->completed, verbs->watched);
        take_lap(&rdma->reading, rdma->completed, verbs->watched);
        rdma->completed += (uint32_t)((completion->wr_id >> 32) - rdma->completed);
        inbound_pump(rdma); /* other paths may be waiting for its chunks */
    }
}

bool completions_poll(struct verbs *verbs)
{
    bool happened = false;
    tick(verbs);
    for (const struct completions *queue = verbs->queues;
         queue < verbs->queues + verbs->queue_count; queue++) {
        struct ibv_wc completions[POLL_BATCH];
        int count;
        do {
            count = ibv_poll_cq(queue->cq, POLL_BATCH, completions);
            for (int k = 0; k < count; k++)
                take_completion(verbs, &completions[k]);
            happened |= count > 0;
        } while (count == POLL_BATCH);
        for (size_t i = 0; count < 0 && i < verbs->path_count; i++)
            if (verbs->paths[i]->path->rail == queue->rail)
                path_fail(verbs->paths[i]->path, "its completion queue failed");
    }
    return happened;
}

void completions_arm(struct transport *transport, bool sleeping)
{
    struct verbs *verbs = (struct verbs *)transport;
    tick(verbs);
    if (!(verbs->armed = sleeping))
        return;
    for (int rail = 0; rail < transport->rail_count; rail++) {
        struct ibv_cq *cq;
        void *unused;
        while (verbs->channels[rail] && ibv.get_cq_event(verbs->channels[rail], &cq, &unused) == 0)
            ibv.ack_cq_events(cq, 1);
    }
    for (size_t i = 0; i < verbs->queue_count; i++)
        ibv_req_notify_cq(verbs->queues[i].cq, 0);
}

void completions_release(struct verbs *verbs)
{
    for (size_t i = 0; i < verbs->queue_count; i++)
        ibv.destroy_cq(verbs->queues[i].cq);
    for (int rail = 0; rail < MAX_RAILS; rail++)
        if (verbs->channels[rail])
            ibv.destroy_comp_channel(verbs->channels[rail]);
    free(verbs->queues);
}
