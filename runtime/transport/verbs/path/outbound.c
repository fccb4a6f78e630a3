/* The sending half of a path: turns frames into records. */
#include "runtime/transport/verbs/path/path.h"

/* Below this, a copy costs less than waiting for the receiver. */
#define SMALLEST_ZERO_COPY ((size_t)64 << 10)

static struct sent_record *record_at(struct outbound *out, uint64_t number)
{
    return &out->records[number % WINDOW];
}

/* With at most a quarter of the ring to a record, a sender that must wait has over half out, and
 * the receiver returns credit before that. */
static size_t largest_record(const struct rdma_path *rdma)
{
    return rdma->ring_bytes / 4;
}

/* Where to put the next record, or NULL without credit. */
static void *reserve(const struct rdma_path *rdma, size_t bytes)
{
    const struct outbound *out = &rdma->out;
    uint64_t start = record_start(out->head, bytes, rdma->ring_bytes);
    if (out->count - MIN(out->released, out->reported) == WINDOW ||
        start + bytes - out->tail > rdma->ring_bytes || !rdma_path_has_room(rdma))
        return NULL;
    return rdma->mailboxes.outbox + RING_OFFSET + start % rdma->ring_bytes;
}

static void commit(struct rdma_path *rdma, struct frame *frame, enum record_kind kind, size_t bytes,
                   struct sent_record record)
{
    struct outbound *out = &rdma->out;
    uint64_t start = record_start(out->head, bytes, rdma->ring_bytes);
    /* The queue pair may be destroyed once that is sent. */
    bool is_last = frame->header.kind == FRAME_GOODBYE;
    uint64_t request =
        rdma_path_write(rdma, kind, RING_OFFSET + start % rdma->ring_bytes, bytes, is_last);
    record.request = is_last ? request : 0;
    record.end = out->head = start + bytes;
    *record_at(out, out->count++) = record;
    if (record.ends_frame) {
        out->last_posted = frame;
        out->written = 0;
    }
}

static bool post_bytes(struct rdma_path *rdma, struct frame *frame)
{
    size_t from = rdma->out.written, left = frame_size(frame) - from,
           bytes = MIN(left, largest_record(rdma));
    if (bytes < left) /* the receiver takes only whole elements */
        bytes -= (frame->header.offset + from + bytes - sizeof frame->header) % LARGEST_ELEMENT;
    void *place = reserve(rdma, bytes);
    if (!place)
        return false;
    frame_read(frame, from, place, bytes);
    rdma->out.written += bytes;
    rdma->bytes_written += bytes - (from ? 0 : sizeof frame->header);
    commit(rdma, frame, RECORD_BYTES, bytes,
           (struct sent_record){.chunk = NO_CHUNK, .ends_frame = bytes == left});
    return true;
}

static bool post_zero_copy(struct rdma_path *rdma, struct frame *frame, const void *data,
                           const struct ibv_mr *key)
{
    struct reference *reference = reserve(rdma, sizeof *reference);
    if (!reference)
        return false;
    path_pin(rdma->path, frame);
    *reference = (struct reference){frame->header, (uintptr_t)data, key->rkey};
    commit(rdma, frame, RECORD_REFERENCE, sizeof *reference,
           (struct sent_record){.chunk = NO_CHUNK, .ends_frame = true, .zero_copy = true});
    return true;
}

static bool post_staged(struct rdma_path *rdma, struct frame *frame)
{
    struct chunk_pool *pool = &rdma->verbs->arena.staging;
    struct reference *reference = reserve(rdma, sizeof *reference);
    if (!reference || !chunk_pool_can_spare(pool, rdma->out.chunks))
        return false;
    int chunk = chunk_take(pool, &rdma->out.chunks);
    frame_read(frame, sizeof frame->header, chunk_data(pool, chunk), frame->header.bytes);
    *reference = (struct reference){frame->header, (uintptr_t)chunk_data(pool, chunk),
                                    pool->region->keys[rdma->path->rail]->rkey};
    commit(rdma, frame, RECORD_REFERENCE, sizeof *reference,
           (struct sent_record){.chunk = chunk, .ends_frame = true});
    return true;
}

static bool post(struct rdma_path *rdma, struct frame *frame)
{
    struct verbs *verbs = rdma->verbs;
    struct iovec pieces[FRAME_PARTS + 1];
    if (rdma->out.written)
        return post_bytes(rdma, frame);
    if ((frame->opaque ||
         (frame->source_count > 0 && frame->sources[0]->bytes >= SMALLEST_ZERO_COPY)) &&
        frame_pieces(frame, sizeof frame->header, pieces) == 1) {
        const struct ibv_mr *key =
            registry_find(&verbs->registry, frame->stream->space->health, pieces->iov_base,
                          pieces->iov_len, IBV_ACCESS_REMOTE_READ, rdma->path->rail);
        if (key)
            return post_zero_copy(rdma, frame, pieces->iov_base, key);
    }
    if (frame->opaque) {
        path_fail_here(rdma->path, "sends device memory that is not registered");
        return false;
    }
    /* If other paths hold the whole pool, this one makes do with its own ring. */
    bool starved = verbs->arena.staging.free_count == 0 && rdma->out.chunks == 0;
    return frame_size(frame) <= largest_record(rdma) || starved ? post_bytes(rdma, frame)
                                                                : post_staged(rdma, frame);
}

static bool report_sent(struct rdma_path *rdma)
{
    struct outbound *out = &rdma->out;
    uint64_t before = out->reported;
    for (; out->reported < out->count && !rdma->path->failed; out->reported++) {
        const struct sent_record *record = record_at(out, out->reported);
        if ((record->zero_copy && out->reported >= out->released) ||
            record->request > rdma->completed)
            break;
        if (!record->ends_frame)
            continue;
        if (out->last_posted == rdma->path->unsent)
            out->last_posted = NULL;
        path_sent(rdma->path);
    }
    return out->reported != before;
}

bool outbound_pump(struct rdma_path *rdma)
{
    struct outbound *out = &rdma->out;
    bool moved = report_sent(rdma);
    for (struct frame *frame;
         (frame = out->last_posted ? out->last_posted->next : rdma->path->unsent) &&
         post(rdma, frame);
         moved = true)
        report_sent(rdma);
    return moved;
}

static void release_record(struct rdma_path *rdma)
{
    struct outbound *out = &rdma->out;
    const struct sent_record *record = record_at(out, out->released++);
    out->tail = record->end;
    if (record->chunk != NO_CHUNK)
        chunk_give(&rdma->verbs->arena.staging, record->chunk, &out->chunks);
}

void outbound_take_credit(struct rdma_path *rdma, uint32_t released)
{
    struct outbound *out = &rdma->out;
    while ((released - out->released) & CREDIT_MASK && out->released < out->count)
        release_record(rdma);
}

void outbound_abandon(struct rdma_path *rdma)
{
    while (rdma->out.released < rdma->out.count)
        release_record(rdma);
}
