/* The receiving half of a path: reads what records refer to, and hands them on in order. */
#include "runtime/transport/verbs/path/path.h"

static struct arrived_record *record_at(struct inbound *in, uint64_t number)
{
    return &in->records[number % WINDOW];
}

static const void *body_of(const struct rdma_path *rdma, const struct arrived_record *record)
{
    return rdma->mailboxes.inbox + RING_OFFSET + record->offset;
}

void inbound_take_record(struct rdma_path *rdma, struct immediate immediate)
{
    struct inbound *in = &rdma->in;
    uint64_t start = record_start(in->head, immediate.bytes, rdma->ring_bytes);
    struct arrived_record record = {.offset = (uint32_t)(start % rdma->ring_bytes),
                                    .bytes = immediate.bytes,
                                    .is_reference = immediate.kind == RECORD_REFERENCE,
                                    .chunk = NO_CHUNK};
    const struct reference *reference = body_of(rdma, &record);
    if (in->count - in->released == WINDOW || record.bytes > rdma->ring_bytes / 4 ||
        (record.is_reference && (record.bytes != sizeof *reference ||
                                 reference->header.bytes - 1 >= rdma->verbs->base.frame_limit))) {
        path_fail(rdma->path, "what comes is garbled");
        return;
    }
    in->head = start + record.bytes;
    *record_at(in, in->count++) = record;
}

/* Straight to its receive if that is registered, and otherwise to a chunk. */
static bool start_read(struct rdma_path *rdma, struct arrived_record *record)
{
    const struct reference *reference = body_of(rdma, record);
    struct chunk_pool *pool = &rdma->verbs->arena.landing;
    int rail = rdma->path->rail;
    if (!rdma_path_has_room(rdma))
        return false;
    struct stream *stream;
    char *target = path_target_of(rdma->path, &reference->header, &stream);
    const struct ibv_mr *key =
        target ? registry_find(&rdma->verbs->registry, stream->space->health, target,
                               reference->header.bytes, IBV_ACCESS_LOCAL_WRITE, rail)
               : NULL;
    if (key) {
        (record->stream = stream)->placing++;
    } else if (chunk_pool_can_spare(pool, rdma->in.chunks)) {
        target = chunk_data(pool, record->chunk = chunk_take(pool, &rdma->in.chunks));
        key = pool->region->keys[rail];
    } else {
        return false;
    }
    struct ibv_send_wr request = {
        .sg_list = &(struct ibv_sge){(uintptr_t)target, reference->header.bytes, key->lkey},
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_READ,
        .wr.rdma = {reference->address, (uint32_t)reference->key},
    };
    record->request = rdma_path_post(rdma, &request, &rdma->reading);
    return true;
}

static void release_record(struct rdma_path *rdma)
{
    struct inbound *in = &rdma->in;
    const struct arrived_record *record = record_at(in, in->released++);
    if (record->stream)
        record->stream->placing--;
    if (record->chunk != NO_CHUNK)
        chunk_give(&rdma->verbs->arena.landing, record->chunk, &in->chunks);
    in->uncredited_bytes += roundup(record->bytes, RECORD_ALIGNMENT);
    in->notice_due |= record->is_reference || 4 * in->uncredited_bytes >= rdma->ring_bytes ||
                      4 * (in->released - in->credited) >= WINDOW;
}

static void hand_on(struct rdma_path *rdma, const struct arrived_record *record)
{
    const struct reference *reference = body_of(rdma, record);
    path_consume(rdma->path, body_of(rdma, record),
                 record->is_reference ? sizeof reference->header : record->bytes);
    if (!record->is_reference || rdma->path->failed)
        return;
    if (record->stream)
        path_placed(rdma->path, reference->header.bytes);
    else
        path_consume(rdma->path, chunk_data(&rdma->verbs->arena.landing, record->chunk),
                     reference->header.bytes);
    struct read_meter *meter = (struct read_meter *)rdma->mailboxes.outbox;
    *meter = (struct read_meter){meter->bytes + reference->header.bytes, rdma->reading.total};
}

bool inbound_pump(struct rdma_path *rdma)
{
    struct inbound *in = &rdma->in;
    uint64_t before = in->started + in->released;
    while (in->released < in->count && !rdma->path->failed) {
        struct arrived_record *oldest = record_at(in, in->released),
                              *next = record_at(in, in->started);
        if (in->released < in->started && oldest->request <= rdma->completed) {
            hand_on(rdma, oldest);
            release_record(rdma);
        } else if (in->started < in->count && path_is_wanted(rdma->path) &&
                   (!next->is_reference || start_read(rdma, next))) {
            in->started++;
        } else {
            break;
        }
    }
    if (in->notice_due && rdma_path_has_room(rdma))
        rdma_path_write(rdma, RECORD_NOTICE, 0, sizeof(struct read_meter), false);
    return in->started + in->released != before;
}

void inbound_abandon(struct rdma_path *rdma)
{
    while (rdma->in.released < rdma->in.count)
        release_record(rdma);
}
