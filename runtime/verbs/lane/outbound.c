/* The sending half of a link. A record, and what it refers to, is kept until the peer releases it,
 * so that another rail can carry it again. */
#include "runtime/verbs/lane/lane.h"

/* Below this, a copy costs less than waiting for the receiver. */
#define SMALLEST_LOAN ((size_t)64 << 10)

static struct sent_record *record_at(struct outbound *out, uint64_t number)
{
    return &out->records[number % WINDOW];
}

static struct record *header_of(const struct link *link, const struct sent_record *sent)
{
    return (struct record *)(link->mailboxes.outbox + RING_OFFSET + sent->offset);
}

/* With at most a quarter of the ring to a record, a sender that must wait has over a quarter out,
 * and that is when the receiver returns credit. */
static size_t largest_data(const struct link *link)
{
    return link->ring_bytes / 4 - sizeof(struct record);
}

static size_t reference_bytes(const struct link *link)
{
    return offsetof(struct reference, keys) + link->lane->verbs->rail_count * sizeof(uint32_t);
}

/* The link, if it can send on `*rails` now, which then holds those that will serve. */
static struct link *open_link(struct lane *lane, int peer, rail_mask *rails)
{
    struct link *link = link_to(lane, peer);
    if (!link)
        return NULL;
    *rails = link_usable_rails(link, *rails);
    return link_fail_if_gone(link) || !*rails ? NULL : link;
}

/* Finds the next record a place for `bytes`, if there is credit. */
static struct sent_record *draft(struct link *link, enum record_kind kind, rail_mask rails,
                                 size_t bytes)
{
    struct outbound *out = &link->out;
    uint64_t start = out->ring_head;
    size_t offset = start & (link->ring_bytes - 1), span = record_span(bytes);
    if (offset + span > link->ring_bytes) {
        start += link->ring_bytes - offset;
        offset = 0;
    }
    if (out->count - out->retired == WINDOW || start + span - out->ring_tail > link->ring_bytes)
        return NULL;
    struct sent_record *sent = record_at(out, out->count);
    *sent = (struct sent_record){.ticket.rail = NO_RAIL,
                                 .end = start,
                                 .offset = (uint32_t)offset,
                                 .chunk = NO_CHUNK,
                                 .rails = rails,
                                 .kind = kind};
    return sent;
}

static void count_unposted(struct link *link, int change)
{
    link->out.unposted += change;
    link->lane->unposted += change;
}

static void count_references(struct link *link, int change)
{
    link->out.references += change;
    link->lane->references += change;
}

static bool post(struct link *link, uint64_t number)
{
    struct sent_record *sent = record_at(&link->out, number);
    size_t bytes = sizeof(struct record) + sent->bytes;
    int rail =
        link_choose_rail(link, link_usable_rails(link, sent->rails), &link->out.rotation, bytes);
    if (rail == NO_RAIL)
        return false;
    struct immediate immediate = {IMMEDIATE_RECORD, (uint32_t)number,
                                  (uint16_t)(sent->offset / RECORD_ALIGNMENT)};
    bool is_inline = bytes <= link->lane->verbs->ports[rail].inline_bytes;
    /* The peer may have released the first copy, so its credit says nothing about a second. */
    sent->must_complete = sent->repeated || !is_inline;
    sent->ticket =
        path_write(link, rail, RING_OFFSET + sent->offset, bytes, immediate, sent->must_complete);
    if (sent->ticket.rail == NO_RAIL)
        return false;
    count_unposted(link, -1);
    if (sent->kind == RECORD_DATA)
        link->paths[rail].bytes_written += sent->bytes;
    if (!is_inline)
        path_time(link, &link->paths[rail].writing, sent->ticket);
    return true;
}

/* Sends the drafted record, whose body has `bytes`. */
static void submit(struct link *link, const struct signature *signature, size_t bytes)
{
    struct outbound *out = &link->out;
    struct inbound *in = &link->in;
    struct sent_record *sent = record_at(out, out->count);
    *header_of(link, sent) =
        (struct record){*signature, (uint32_t)bytes, (uint16_t)in->released, sent->kind};
    in->credited = in->released;
    in->uncredited_bytes = 0;
    sent->bytes = (uint32_t)bytes;
    out->ring_head = sent->end += record_span(bytes);
    count_unposted(link, 1);
    if (!post(link, out->count++))
        link_pump(link);
}

static void submit_reference(struct link *link, const struct signature *signature,
                             const struct region *region, const void *data, size_t bytes)
{
    const struct sent_record *sent = record_at(&link->out, link->out.count);
    struct reference reference = {(uintptr_t)data, bytes, sent->rails, {0}};
    for (int rail = 0; rail < link->lane->verbs->rail_count; rail++)
        reference.keys[rail] = region->keys[rail] ? region->keys[rail]->rkey : 0;
    memcpy(header_of(link, sent) + 1, &reference, reference_bytes(link));
    count_references(link, 1);
    submit(link, signature, reference_bytes(link));
}

void *outbound_reserve(struct transport *transport, int peer, rail_mask rails, size_t *bytes)
{
    struct link *link = open_link(lane_of(transport), peer, &rails);
    if (!link)
        return NULL;
    struct pool *pool = &link->lane->arena->staging;
    /* If other peers hold the whole pool, this one makes do with its own ring. */
    if (*bytes <= largest_data(link) || (pool->free_count == 0 && link->out.chunks == 0)) {
        size_t room = MIN(*bytes, largest_data(link));
        const struct sent_record *sent = draft(link, RECORD_DATA, rails, room);
        if (!sent)
            return NULL;
        *bytes = room;
        return header_of(link, sent) + 1;
    }
    if (pool->free_count == 0 || 3 * link->out.chunks >= 2 * pool->count)
        return NULL;
    struct sent_record *sent = draft(link, RECORD_STAGED, rails, reference_bytes(link));
    if (!sent)
        return NULL;
    sent->chunk = pool_take(pool);
    link->out.chunks++;
    *bytes = MIN(*bytes, pool->chunk_bytes);
    return pool_chunk(pool, sent->chunk);
}

static void give_back_chunk(struct link *link, struct sent_record *sent)
{
    pool_give(&link->lane->arena->staging, sent->chunk);
    link->out.chunks--;
    sent->chunk = NO_CHUNK;
}

void outbound_commit(struct transport *transport, int peer, const struct signature *signature,
                     size_t bytes)
{
    struct link *link = lane_of(transport)->links[peer];
    const struct pool *pool = &link->lane->arena->staging;
    struct sent_record *sent = record_at(&link->out, link->out.count);
    if (sent->kind == RECORD_STAGED && bytes == 0) {
        give_back_chunk(link, sent);
        sent->kind = RECORD_DATA;
    }
    if (sent->kind == RECORD_DATA)
        submit(link, signature, bytes);
    else
        submit_reference(link, signature, pool->region, pool_chunk(pool, sent->chunk), bytes);
}

static enum lend_result await_loan(struct link *link)
{
    if (link->out.released < link->out.loan_end) {
        link_fail_if_gone(link);
        return LEND_PENDING;
    }
    link->out.loan_end = 0;
    return LEND_DONE;
}

enum lend_result outbound_lend(struct transport *transport, int peer, rail_mask rails,
                               const struct signature *signature, const void *data, size_t bytes)
{
    struct lane *lane = lane_of(transport);
    struct registry *registry = &lane->verbs->registry;
    if (lane->links[peer] && lane->links[peer]->out.loan_end)
        return await_loan(lane->links[peer]);
    struct region region;
    bool small = bytes < SMALLEST_LOAN;
    if (bytes == 0 || (small && !registry->has_device_memory) ||
        !registry_find(registry, data, bytes, IBV_ACCESS_REMOTE_READ, &region) ||
        (small && !region.on_device))
        return LEND_REFUSED;
    struct link *link = open_link(lane, peer, &rails);
    if (link && draft(link, RECORD_LENT, rails, reference_bytes(link))) {
        submit_reference(link, signature, &region, data, bytes);
        link->out.loan_end = link->out.count;
    }
    return LEND_PENDING;
}

void outbound_take_credit(struct link *link, uint32_t serial)
{
    struct outbound *out = &link->out;
    uint64_t lead = serial_lead(serial, out->released);
    if (lead > out->count - out->released)
        return; /* a newer credit has overtaken it */
    for (; lead > 0; lead--) {
        struct sent_record *sent = record_at(out, out->released++);
        if (sent->kind != RECORD_DATA)
            count_references(link, -1);
        if (sent->chunk != NO_CHUNK)
            give_back_chunk(link, sent);
        if (sent->ticket.rail == NO_RAIL)
            count_unposted(link, -1);
    }
}

void outbound_requeue(struct link *link, int rail)
{
    struct outbound *out = &link->out;
    for (uint64_t number = out->retired; number < out->count; number++) {
        struct sent_record *sent = record_at(out, number);
        if (sent->ticket.rail != rail)
            continue;
        sent->ticket.rail = NO_RAIL;
        sent->repeated = true;
        count_unposted(link, number >= out->released);
    }
}

/* Frees the ring space of released records. */
static void retire(struct link *link)
{
    struct outbound *out = &link->out;
    if (link->lost & ~link->lost_by_peer)
        return;
    for (; out->retired < out->released; out->retired++) {
        const struct sent_record *sent = record_at(out, out->retired);
        if (sent->must_complete && sent->ticket.rail != NO_RAIL &&
            !ticket_is_complete(link, sent->ticket))
            return;
        out->ring_tail = sent->end;
    }
}

void outbound_pump(struct link *link)
{
    struct outbound *out = &link->out;
    for (uint64_t number = out->released; out->unposted && number < out->count; number++)
        if (record_at(out, number)->ticket.rail == NO_RAIL && !post(link, number))
            break;
    retire(link);
}
