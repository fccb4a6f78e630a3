/* The stand-in's wire. Each poll moves a few requests of any queue pair a step: first the request
 * takes effect at the peer, and later its acknowledgement comes back. */
#include "tests/support/verbs/objects.h"
#include "tests/unit/unit.h"
#include "topo/base/array.h"

#define SILENT_STEPS 30 /* before retries run out */
#define STEPS_A_POLL 4

/* Queue pairs that have something on the wire. */
static uint32_t busy[MAX_OBJECTS], busy_count;
static bool listed[MAX_OBJECTS];

void (*fabric_on_read)(uintptr_t from, uintptr_t into, size_t bytes);

void traffic_reset(void)
{
    memset(listed, 0, sizeof listed);
    busy_count = 0;
}

void fabric_cut(int host, int rail)
{
    adapters[host][rail].cut = true;
}

void fabric_take_down(int host, int rail)
{
    adapters[host][rail].cut = adapters[host][rail].down = true;
    adapters[host][rail].events++;
}

static void complete(const struct pair *pair, struct ibv_wc wc, uint64_t frees)
{
    struct ring *ring = (struct ring *)pair->qp.send_cq;
    REQUIRE(ring->added - ring->taken < (uint64_t)ring->cq.cqe);
    wc.qp_num = pair->qp.qp_num;
    ring->entries[ring->added++ % ring->cq.cqe] = (struct entry){wc, frees};
}

static struct request *request_at(const struct pair *pair, uint64_t number)
{
    return &pair->sends[number % pair->cap.max_send_wr];
}

static void finish_send(struct pair *pair, enum ibv_wc_status status)
{
    const struct ibv_send_wr *wr = &request_at(pair, pair->completed++)->wr;
    if (status != IBV_WC_SUCCESS || wr->send_flags & IBV_SEND_SIGNALED)
        complete(pair, (struct ibv_wc){.wr_id = wr->wr_id, .status = status}, pair->completed);
}

void pair_flush(struct pair *pair)
{
    pair->qp.state = IBV_QPS_ERR;
    while (pair->completed < pair->posted)
        finish_send(pair, IBV_WC_WR_FLUSH_ERR);
    for (struct receives *own = &pair->own; own->taken < own->posted; own->taken++)
        complete(pair,
                 (struct ibv_wc){.wr_id = own->items[own->taken % own->room].id,
                                 .status = IBV_WC_WR_FLUSH_ERR},
                 0);
}

static char *resolve(const struct pair *pair, uint32_t number, uint64_t address, size_t bytes,
                     unsigned access)
{
    REQUIRE(number < MAX_OBJECTS && keys[number]);
    const struct memory_key *key = keys[number];
    uint64_t offset = address - (uintptr_t)key->mr.addr;
    REQUIRE(key->mr.pd == pair->qp.pd && (key->access & access) == access);
    REQUIRE(offset <= key->mr.length && bytes <= key->mr.length - offset);
    return (char *)((uintptr_t)key->memory + offset);
}

static struct window *window_of(uint32_t key)
{
    uint32_t number = (key & ~WINDOW_BIT) >> 8;
    REQUIRE(key & WINDOW_BIT && number < MAX_OBJECTS && windows[number]);
    return windows[number];
}

static char *resolve_remote(const struct pair *owner, uint32_t key, uint64_t address, size_t bytes)
{
    if (!(key & WINDOW_BIT))
        return resolve(owner, key, address, bytes, IBV_ACCESS_REMOTE_READ);
    const struct window *window = window_of(key);
    uint64_t offset = address - window->address;
    REQUIRE(window->region && window->key == key && window->pair == owner->qp.qp_num);
    REQUIRE(offset <= window->bytes && bytes <= window->bytes - offset);
    return resolve(owner, window->region->mr.lkey, address, bytes, 0);
}

static bool is_local(const struct ibv_send_wr *wr)
{
    return wr->opcode == IBV_WR_BIND_MW || wr->opcode == IBV_WR_LOCAL_INV;
}

static void bind_window(struct pair *pair, const struct ibv_send_wr *wr)
{
    const struct ibv_mw_bind_info *wanted = &wr->bind_mw.bind_info;
    struct window *window = window_of(wr->bind_mw.rkey);
    struct memory_key *region = (struct memory_key *)wanted->mr;
    struct adapter *adapter = adapter_of(pair->qp.context);
    REQUIRE(&window->mw == wr->bind_mw.mw && window->mw.pd == pair->qp.pd && !window->region);
    REQUIRE(wr->bind_mw.rkey != window->key && wanted->mw_access_flags == IBV_ACCESS_REMOTE_READ);
    resolve(pair, region->mr.lkey, wanted->addr, wanted->length, IBV_ACCESS_MW_BIND);
    if (region->access & IBV_ACCESS_ON_DEMAND && adapter->windows_cannot_page) {
        finish_send(pair, IBV_WC_MW_BIND_ERR);
        pair_flush(pair);
        return;
    }
    *window = (struct window){window->mw,      wr->bind_mw.rkey, region,
                              pair->qp.qp_num, wanted->addr,     wanted->length};
    region->windows++;
    adapter->readable += wanted->length;
}

static void invalidate_window(const struct pair *pair, uint32_t key)
{
    struct window *window = window_of(key);
    REQUIRE(window->region && window->key == key && window->pair == pair->qp.qp_num);
    window_unbind(window);
}

/* Returns whether the pair's next step is one that needs no peer, and takes it. */
static bool step_locally(struct pair *pair)
{
    if (pair->completed < pair->delivered && is_local(&request_at(pair, pair->completed)->wr)) {
        finish_send(pair, IBV_WC_SUCCESS);
        return true;
    }
    const struct ibv_send_wr *wr = &request_at(pair, pair->delivered)->wr;
    if (pair->delivered == pair->posted || !is_local(wr))
        return false;
    pair->delivered++;
    if (wr->opcode == IBV_WR_BIND_MW)
        bind_window(pair, wr);
    else
        invalidate_window(pair, wr->invalidate_rkey);
    return true;
}

static void check_route(const struct pair *pair, const struct pair *peer)
{
    const struct adapter *from = adapter_of(pair->qp.context), *to = adapter_of(peer->qp.context);
    const struct ibv_ah_attr *route = &pair->route.ah_attr;
    struct ibv_gid_entry gid = gid_of(to, GOOD_ROCE_GID);
    REQUIRE(from->rail == to->rail && route->port_num == 1);
    REQUIRE(from->ethernet ? route->is_global && route->grh.sgid_index == GOOD_ROCE_GID &&
                                 route->grh.hop_limit > 1 &&
                                 memcmp(&route->grh.dgid, &gid.gid, sizeof gid.gid) == 0
                           : route->dlid == lid_of(to));
    REQUIRE(pair->route.path_mtu == peer->route.path_mtu && pair->route.path_mtu <= from->mtu);
    REQUIRE(peer->route.dest_qp_num == pair->qp.qp_num && peer->route.rq_psn == pair->first_packet);
}

static bool listens(const struct pair *peer)
{
    return peer && peer->qp.state != IBV_QPS_ERR;
}

static const char *source_of(const struct pair *pair, const struct request *request)
{
    const struct ibv_sge *sge = &request->sge;
    return request->wr.send_flags & IBV_SEND_INLINE
               ? request->inline_data
               : resolve(pair, sge->lkey, sge->addr, sge->length, 0);
}

/* Returns false if the peer has no receive for it yet. */
static bool deliver(const struct pair *pair, struct pair *peer, const struct request *request)
{
    const struct ibv_send_wr *wr = &request->wr;
    const struct ibv_sge *sge = &request->sge;
    bool reads = wr->opcode == IBV_WR_RDMA_READ;
    check_route(pair, peer);
    struct receives *receives = peer->receives;
    if (!reads && receives->taken == receives->posted)
        return false;
    adapter_of((reads ? pair : peer)->qp.context)->bytes_received += sge->length;
    if (reads) {
        if (fabric_on_read)
            fabric_on_read(wr->wr.rdma.remote_addr, sge->addr, sge->length);
        memcpy(resolve(pair, sge->lkey, sge->addr, sge->length, IBV_ACCESS_LOCAL_WRITE),
               resolve_remote(peer, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, sge->length),
               sge->length);
        return true;
    }
    size_t index = receives->taken++ % receives->room;
    const struct ibv_sge *into = &receives->items[index].sge;
    REQUIRE(sge->length <= into->length);
    memcpy(resolve(peer, into->lkey, into->addr, sge->length, IBV_ACCESS_LOCAL_WRITE),
           source_of(pair, request), sge->length);
    complete(peer,
             (struct ibv_wc){.wr_id = receives->items[index].id,
                             .byte_len = sge->length,
                             .imm_data = wr->imm_data},
             0);
    return true;
}

static void suffer_silence(struct pair *pair)
{
    if (++pair->silence == SILENT_STEPS) {
        finish_send(pair, IBV_WC_RETRY_EXC_ERR);
        pair_flush(pair);
    }
}

/* Returns whether it has more to do. */
static bool step(struct pair *pair)
{
    struct pair *peer = pairs[pair->route.dest_qp_num];
    if (pair->completed == pair->posted)
        return false;
    if (step_locally(pair))
        return true;
    /* Hardware would drop the packet, and the retries may run out before the peer is ready. */
    REQUIRE(!peer || peer->qp.state >= IBV_QPS_RTR);
    bool cut = adapter_of(pair->qp.context)->cut || (peer && adapter_of(peer->qp.context)->cut);
    bool unacknowledged = pair->completed < pair->delivered;
    if (cut || (!listens(peer) && !unacknowledged))
        suffer_silence(pair);
    else if (listens(peer) && pair->delivered < pair->posted &&
             (!unacknowledged || unit_random(&fabric_seed, 2)))
        pair->delivered += deliver(pair, peer, request_at(pair, pair->delivered));
    else
        finish_send(pair, IBV_WC_SUCCESS);
    return true;
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
    struct ring *ring = (struct ring *)cq;
    pthread_mutex_lock(&fabric_lock);
    for (uint32_t steps = unit_random(&fabric_seed, STEPS_A_POLL); steps && busy_count; steps--) {
        uint32_t *number = &busy[unit_random(&fabric_seed, busy_count)];
        if (!pairs[*number] || !step(pairs[*number])) {
            listed[*number] = false;
            *number = busy[--busy_count];
        }
    }
    int count = 0;
    for (; count < room && ring->taken < ring->added; count++) {
        const struct entry *entry = &ring->entries[ring->taken++ % cq->cqe];
        completions[count] = entry->wc;
        if (entry->frees)
            pairs[entry->wc.qp_num]->freed = entry->frees;
    }
    pthread_mutex_unlock(&fabric_lock);
    return count;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **refused)
{
    (void)refused;
    struct pair *pair = (struct pair *)qp;
    pthread_mutex_lock(&fabric_lock);
    REQUIRE(qp->state >= IBV_QPS_RTS && pair->posted - pair->freed < pair->cap.max_send_wr);
    REQUIRE(!wr->next &&
            (is_local(wr) ? wr->num_sge == 0 : wr->num_sge == 1 && wr->sg_list->length > 0));
    REQUIRE(is_local(wr) || wr->opcode == IBV_WR_RDMA_READ || wr->opcode == IBV_WR_SEND_WITH_IMM);
    struct request *request = request_at(pair, pair->posted++);
    request->wr = *wr;
    request->sge = is_local(wr) ? (struct ibv_sge){0} : *wr->sg_list;
    if (wr->send_flags & IBV_SEND_INLINE) {
        REQUIRE(wr->opcode == IBV_WR_SEND_WITH_IMM &&
                request->sge.length <= pair->cap.max_inline_data);
        REQUIRE(request->sge.addr);
        memcpy(request->inline_data, (void *)request->sge.addr, request->sge.length);
        fabric_counts.inline_sends++;
    }
    int reads = 0;
    for (uint64_t i = pair->completed; wr->opcode == IBV_WR_RDMA_READ && i < pair->posted; i++)
        reads += request_at(pair, i)->wr.opcode == IBV_WR_RDMA_READ;
    fabric_counts.most_reads = MAX(fabric_counts.most_reads, reads);
    fabric_counts.sends++;
    fabric_counts.signalled_sends += (wr->send_flags & IBV_SEND_SIGNALED) != 0;
    if (qp->state == IBV_QPS_ERR)
        pair_flush(pair);
    if (!listed[qp->qp_num])
        busy[busy_count++] = qp->qp_num;
    listed[qp->qp_num] = true;
    pthread_mutex_unlock(&fabric_lock);
    return 0;
}

static void add_receive(struct receives *receives, const struct ibv_recv_wr *wr)
{
    REQUIRE(!wr->next && wr->num_sge == 1 && receives->posted - receives->taken < receives->room);
    size_t index = receives->posted++ % receives->room;
    receives->items[index].id = wr->wr_id;
    receives->items[index].sge = *wr->sg_list;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
    (void)refused;
    struct pair *pair = (struct pair *)qp;
    pthread_mutex_lock(&fabric_lock);
    REQUIRE(qp->state >= IBV_QPS_INIT && !qp->srq);
    add_receive(&pair->own, wr);
    if (qp->state == IBV_QPS_ERR)
        pair_flush(pair);
    pthread_mutex_unlock(&fabric_lock);
    return 0;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
    (void)refused;
    pthread_mutex_lock(&fabric_lock);
    add_receive(&((struct shared *)srq)->receives, wr);
    pthread_mutex_unlock(&fabric_lock);
    return 0;
}

const struct ibv_context_ops traffic_operations = {.poll_cq = poll_cq,
                                                   .post_send = post_send,
                                                   .post_recv = post_recv,
                                                   .post_srq_recv = post_srq_recv};
