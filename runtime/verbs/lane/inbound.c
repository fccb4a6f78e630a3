/* The receiving half of a link: puts records in order, and reads what they refer to. */
#include "runtime/verbs/lane/lane.h"

#define SMALLEST_DIRECT_PIECE ((size_t)32 << 10)
#define LARGEST_DIRECT_PIECE ((size_t)1 << 20)
#define PAGE ((size_t)4096)

_Static_assert(WINDOW == 64, "`arrived` has a bit for each record");

static uint64_t window_bit(uint64_t number)
{
    return UINT64_C(1) << number % WINDOW;
}

/* NULL if it has not arrived. */
static const struct record *record_at(const struct link *link, uint64_t number)
{
    const struct inbound *in = &link->in;
    if (number - in->released >= WINDOW || !(in->arrived & window_bit(number)))
        return NULL;
    return (const void *)(link->mailboxes.inbox + RING_OFFSET + in->offsets[number % WINDOW]);
}

static const struct reference *reference_in(const struct record *record)
{
    return (const struct reference *)(record + 1);
}

static struct piece *piece_at(struct inbound *in, uint64_t number)
{
    return &in->pieces[number % MAX_PIECES];
}

static bool is_well_formed(const struct link *link, size_t offset)
{
    const struct record *record = (const void *)(link->mailboxes.inbox + RING_OFFSET + offset);
    if (offset >= link->ring_bytes || record_span(record->bytes) > link->ring_bytes - offset)
        return false;
    size_t keys = link->lane->verbs->rail_count * sizeof(uint32_t);
    return record->kind == RECORD_DATA ||
           (record->kind <= RECORD_LENT &&
            record->bytes == offsetof(struct reference, keys) + keys &&
            reference_in(record)->bytes);
}

void inbound_take_record(struct link *link, struct immediate immediate)
{
    struct inbound *in = &link->in;
    uint64_t lead = serial_lead(immediate.serial, in->released);
    uint64_t number = in->released + lead;
    if (lead >= WINDOW || in->arrived & window_bit(number))
        return; /* a repeat */
    size_t offset = (size_t)immediate.detail * RECORD_ALIGNMENT;
    if (!is_well_formed(link, offset)) {
        link_fail_as_garbled(link);
        return;
    }
    in->arrived |= window_bit(number);
    in->offsets[number % WINDOW] = (uint32_t)offset;
    const struct record *record = record_at(link, number);
    outbound_take_credit(link, record->released);
    if (record->kind != RECORD_DATA) /* the peer offers only rails that it has set up */
        link->ready |= reference_in(record)->rails & link->connected & link->alive;
}

/* Queues a read of the next `bytes` of the next record. */
static void add_piece(struct link *link, const struct reference *reference, char *into,
                      size_t bytes, int chunk)
{
    struct inbound *in = &link->in;
    *piece_at(in, in->end_piece++) = (struct piece){.ticket.rail = NO_RAIL,
                                                    .record = in->next_record,
                                                    .offset = in->next_offset,
                                                    .into = into,
                                                    .bytes = (uint32_t)bytes,
                                                    .chunk = chunk};
    in->unposted++;
    in->next_offset += bytes;
    if (in->next_offset == reference->bytes) {
        in->next_record++;
        in->next_offset = 0;
    }
}

static void add_pool_piece(struct link *link, const struct reference *reference)
{
    struct pool *pool = &link->lane->arena->landing;
    int chunk = pool_take(pool);
    size_t bytes = MIN(reference->bytes - link->in.next_offset, pool->chunk_bytes);
    add_piece(link, reference, pool_chunk(pool, chunk), bytes, chunk);
}

/* Queues reads straight into `destination`, if that is registered and large enough. */
static bool add_direct_pieces(struct link *link, const struct reference *reference,
                              char *destination, size_t room)
{
    struct inbound *in = &link->in;
    struct verbs *verbs = link->lane->verbs;
    size_t left = reference->bytes - in->next_offset;
    struct region region;
    if (room < left ||
        !registry_find(&verbs->registry, destination, left, IBV_ACCESS_LOCAL_WRITE, &region))
        return false;
    for (int rail = 0; rail < verbs->rail_count; rail++)
        in->direct_keys[rail] = region.keys[rail] ? region.keys[rail]->lkey : 0;
    size_t share = roundup(left / MAX(__builtin_popcount(reference->rails), 1), PAGE);
    share = MIN(MAX(share, SMALLEST_DIRECT_PIECE), LARGEST_DIRECT_PIECE);
    left = MIN(left, MAX_PIECES * share);
    for (size_t done = 0; done < left; done += share)
        add_piece(link, reference, destination + done, MIN(share, left - done), NO_CHUNK);
    return true;
}

/* Reads ahead of the program. Part of the pool is kept for whichever peer it asks for next, and a
 * lent buffer waits for it to name a destination. */
static void read_ahead(struct link *link)
{
    struct inbound *in = &link->in;
    const struct pool *pool = &link->lane->arena->landing;
    for (const struct record *record; (record = record_at(link, in->next_record));) {
        if (record->kind == RECORD_DATA) {
            in->next_record++;
            continue;
        }
        bool going_to_pool = in->next_offset && in->end_piece > in->first_piece &&
                             piece_at(in, in->end_piece - 1)->chunk != NO_CHUNK;
        if ((record->kind == RECORD_LENT && !going_to_pool) ||
            4 * pool->free_count <= pool->count || in->end_piece - in->first_piece == MAX_PIECES)
            return;
        add_pool_piece(link, reference_in(record));
    }
}

static bool post(struct link *link, struct piece *piece)
{
    struct inbound *in = &link->in;
    const struct reference *reference = reference_in(record_at(link, piece->record));
    rail_mask rails = link_usable_rails(link, (rail_mask)reference->rails);
    int rail = link_choose_rail(link, rails, &in->rotation, piece->bytes);
    if (rail == NO_RAIL)
        return false;
    const struct region *pool = link->lane->arena->landing.region;
    struct ibv_sge into = {
        .addr = (uintptr_t)piece->into,
        .length = piece->bytes,
        .lkey = piece->chunk == NO_CHUNK ? in->direct_keys[rail] : pool->keys[rail]->lkey,
    };
    struct ibv_send_wr request = {
        .sg_list = &into,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_READ,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {reference->address + piece->offset, reference->keys[rail]},
    };
    piece->ticket = path_post(link, rail, &request);
    if (piece->ticket.rail == NO_RAIL)
        return false;
    in->unposted--;
    path_time(link, &link->paths[rail].reading, piece->ticket);
    return true;
}

void inbound_pump(struct link *link)
{
    struct inbound *in = &link->in;
    read_ahead(link);
    for (uint64_t i = in->first_piece; in->unposted && i < in->end_piece; i++)
        if (piece_at(in, i)->ticket.rail == NO_RAIL && !post(link, piece_at(in, i)))
            return;
}

void inbound_requeue(struct link *link, int rail)
{
    struct inbound *in = &link->in;
    for (uint64_t i = in->first_piece; i < in->end_piece; i++) {
        struct piece *piece = piece_at(in, i);
        if (piece->ticket.rail == rail && !ticket_is_complete(link, piece->ticket)) {
            piece->ticket.rail = NO_RAIL;
            in->unposted++;
        }
    }
}

/* A fragment is one piece in the pool, or all the pieces that go to the program's buffer. */
static const struct fragment *gather_pieces(struct link *link, const struct record *record)
{
    struct inbound *in = &link->in;
    const struct piece *first = piece_at(in, in->first_piece);
    size_t bytes = 0;
    uint64_t end = in->first_piece;
    do {
        const struct piece *piece = piece_at(in, end++);
        if (!ticket_is_complete(link, piece->ticket))
            return NULL;
        bytes += piece->bytes;
    } while (first->chunk == NO_CHUNK && end < in->end_piece &&
             piece_at(in, end)->chunk == NO_CHUNK);
    in->fragment_pieces = (int)(end - in->first_piece);
    in->fragment = (struct fragment){record->signature, first->into, bytes};
    return &in->fragment;
}

const struct fragment *inbound_peek(struct transport *transport, int peer, void *destination,
                                    size_t room)
{
    struct lane *lane = lane_of(transport);
    struct link *link = lane->links[peer];
    const struct record *record = link ? record_at(link, link->in.released) : NULL;
    if (!record || lane->halted)
        return NULL;
    struct inbound *in = &link->in;
    if (record->kind == RECORD_DATA) {
        in->fragment_pieces = 0;
        in->fragment = (struct fragment){record->signature, record + 1, record->bytes};
        return &in->fragment;
    }
    if (in->first_piece == in->end_piece) {
        if (!add_direct_pieces(link, reference_in(record), destination, room)) {
            if (lane->arena->landing.free_count == 0)
                return NULL;
            add_pool_piece(link, reference_in(record));
        }
        link_pump(link);
    }
    const struct fragment *fragment = gather_pieces(link, record);
    if (!fragment)
        link_fail_if_gone(link);
    return fragment;
}

/* Returns whether that was the end of the record. */
static bool release_pieces(struct link *link, const struct reference *reference)
{
    struct inbound *in = &link->in;
    struct tally *tallies = (struct tally *)link->mailboxes.outbox;
    uint64_t reached = 0;
    for (int i = 0; i < in->fragment_pieces; i++) {
        const struct piece *piece = piece_at(in, in->first_piece++);
        tallies[piece->ticket.rail].bytes += piece->bytes;
        tallies[piece->ticket.rail].busy_ns = link->paths[piece->ticket.rail].reading.total;
        if (piece->chunk != NO_CHUNK)
            pool_give(&link->lane->arena->landing, piece->chunk);
        reached = piece->offset + piece->bytes;
    }
    return reached == reference->bytes;
}

void inbound_release(struct transport *transport, int peer)
{
    struct link *link = lane_of(transport)->links[peer];
    struct inbound *in = &link->in;
    const struct record *record = record_at(link, in->released);
    if (record->kind == RECORD_DATA || release_pieces(link, reference_in(record))) {
        in->arrived &= ~window_bit(in->released++);
        in->next_record = MAX(in->next_record, in->released);
        in->uncredited_bytes += record_span(record->bytes);
        link->notice_due |= record->kind != RECORD_DATA ||
                            4 * in->uncredited_bytes >= link->ring_bytes ||
                            4 * (in->released - in->credited) >= WINDOW;
    }
    link_pump(link);
}
