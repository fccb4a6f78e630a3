/* Two cursors walk the program in order, one through the sends and one through the rest. As every
 * rank keeps the same order, what comes next from a peer is always what is wanted next: nothing is
 * matched, and nothing unexpected is stored. */
#include "runtime/engine/engine.h"

#include "runtime/engine/layout.h"

#define FINISHED INT64_MAX
#define TILE 4096

struct cursor {
    const struct queue *queue;
    int64_t iteration;
    size_t index;
    int piece;
    size_t offset;
};

struct pass {
    const struct run *run;
    struct port *port;
    struct layout layout;
    reduce_fn reduce;
    struct cursor cursors[QUEUE_COUNT];
    size_t message_left; /* of the message being sent */
    size_t consumed;     /* of the fragment being received */
    int awaited;
};

static const struct instruction *current(const struct cursor *cursor)
{
    return &cursor->queue->items[cursor->index];
}

static int64_t segment_at(const struct cursor *cursor)
{
    return cursor->iteration - current(cursor)->lag;
}

/* Moves on to the first bytes at or after the cursor. */
static void seek(const struct pass *pass, struct cursor *cursor)
{
    int64_t end = pass->layout.segments + pass->run->program->last_lag;
    for (; cursor->queue->count && cursor->iteration < end;
         cursor->iteration++, cursor->index = 0) {
        for (; cursor->index < cursor->queue->count; cursor->index++, cursor->piece = 0) {
            const struct step *step = &current(cursor)->step;
            int64_t segment = segment_at(cursor);
            if (segment < 0 || segment >= pass->layout.segments)
                continue;
            for (; cursor->piece < layout_pieces(&pass->layout, step); cursor->piece++) {
                if (cursor->offset < layout_bytes(&pass->layout, step, cursor->piece, segment))
                    return;
                cursor->offset = 0;
            }
        }
    }
    cursor->iteration = FINISHED;
}

static void advance(const struct pass *pass, struct cursor *cursor, size_t bytes)
{
    cursor->offset += bytes;
    seek(pass, cursor);
}

static bool is_ready(const struct cursor *cursor, const struct cursor *other)
{
    /* Running further ahead would reuse a scratch slot too soon. */
    if (cursor->iteration == FINISHED || cursor->iteration - 1 > other->iteration)
        return false;
    int after = current(cursor)->after;
    if (after < 0)
        return true;
    int64_t iteration = segment_at(cursor) + other->queue->items[after].lag;
    return other->iteration > iteration ||
           (other->iteration == iteration && other->index > (size_t)after);
}

static size_t bytes_left(const struct pass *pass, const struct cursor *cursor)
{
    return layout_bytes(&pass->layout, &current(cursor)->step, cursor->piece, segment_at(cursor)) -
           cursor->offset;
}

static char *address(const struct pass *pass, const struct cursor *cursor, struct place place)
{
    return layout_address(&pass->layout, place, cursor->piece, segment_at(cursor)) + cursor->offset;
}

static int peer_of(const struct pass *pass, const struct step *step)
{
    return pass->run->members ? pass->run->members[step->peer] : step->peer;
}

struct operand {
    const char *data;
    bool scaled;
};

static struct operand operand_at(const struct pass *pass, const struct cursor *cursor,
                                 struct place place)
{
    return (struct operand){address(pass, cursor, place),
                            place.buffer == INPUT && pass->run->scale != 1};
}

static void copy(const struct pass *pass, char *to, struct operand from, size_t bytes)
{
    if (from.scaled)
        reduce_scale(to, from.data, bytes / pass->layout.element, pass->run->call->type,
                     pass->run->scale);
    else if (to != from.data)
        memcpy(to, from.data, bytes);
}

static void combine(const struct pass *pass, char *to, struct operand left, struct operand right,
                    size_t bytes)
{
    size_t tile = left.scaled || right.scaled ? TILE : bytes;
    for (size_t at = 0; at < bytes; at += tile) {
        _Alignas(64) char scaled[2][TILE];
        struct operand sides[] = {{left.data + at, left.scaled}, {right.data + at, right.scaled}};
        size_t length = MIN(tile, bytes - at);
        for (int side = 0; side < 2; side++) {
            if (!sides[side].scaled)
                continue;
            copy(pass, scaled[side], sides[side], length);
            sides[side].data = scaled[side];
        }
        pass->reduce(to + at, sides[0].data, sides[1].data, length / pass->layout.element, NULL);
    }
}

/* Consecutive sends of one stage to one peer travel as one message. */
static size_t measure_message(const struct pass *pass, struct cursor cursor)
{
    const struct step *first = &current(&cursor)->step;
    size_t bytes = 0;
    for (int64_t iteration = cursor.iteration; cursor.iteration == iteration;) {
        const struct step *step = &current(&cursor)->step;
        if (step->stage != first->stage || step->peer != first->peer || step->rails != first->rails)
            break;
        size_t piece = bytes_left(pass, &cursor);
        bytes += piece;
        advance(pass, &cursor, piece);
    }
    return bytes;
}

static void pack(struct pass *pass, struct cursor *cursor, char *room, size_t bytes)
{
    for (size_t at = 0, piece; at < bytes; at += piece) {
        piece = MIN(bytes - at, bytes_left(pass, cursor));
        copy(pass, room + at, operand_at(pass, cursor, current(cursor)->step.from), piece);
        advance(pass, cursor, piece);
    }
}

static bool try_send(struct pass *pass, struct cursor *cursor)
{
    const struct step *step = &current(cursor)->step;
    int peer = pass->awaited = peer_of(pass, step);
    struct transport *transport = port_transport(pass->port, peer);
    rail_mask rails = pass->run->rails ? pass->run->rails : step->rails;
    if (pass->message_left == 0)
        pass->message_left = measure_message(pass, *cursor);

    struct operand from = operand_at(pass, cursor, step->from);
    size_t bytes = bytes_left(pass, cursor);
    enum lend_result lent = LEND_REFUSED;
    if (transport->ops->lend && !from.scaled)
        lent = transport->ops->lend(transport, peer, rails, pass->run->signature, from.data, bytes);
    if (lent == LEND_PENDING)
        return false;
    if (lent == LEND_DONE) {
        advance(pass, cursor, bytes);
    } else {
        bytes = pass->message_left;
        char *room = transport->ops->reserve(transport, peer, rails, &bytes);
        if (!room)
            return false;
        bytes = MIN(bytes, pass->message_left);
        pack(pass, cursor, room, bytes);
        transport->ops->commit(transport, peer, pass->run->signature, bytes);
    }
    pass->message_left -= bytes;
    return true;
}

static bool try_receive(struct pass *pass, struct cursor *cursor)
{
    const struct step *step = &current(cursor)->step;
    int peer = pass->awaited = peer_of(pass, step);
    struct transport *transport = port_transport(pass->port, peer);
    char *to = address(pass, cursor, step->to);
    size_t bytes = bytes_left(pass, cursor);
    const struct fragment *fragment =
        transport->ops->peek(transport, peer, to, step->kind == STEP_RECV ? bytes : 0);
    if (!fragment)
        return false;
    if (!signature_equal(&fragment->signature, pass->run->signature)) {
        health_mismatch(pass->port->health, pass->run->signature, peer, &fragment->signature);
        return false;
    }
    struct operand theirs = {(const char *)fragment->data + pass->consumed, false};
    bytes = MIN(bytes, fragment->bytes - pass->consumed);
    if (step->kind == STEP_RECV) {
        copy(pass, to, theirs, bytes);
    } else {
        struct operand mine = operand_at(pass, cursor, step->from);
        combine(pass, to, step->swapped ? theirs : mine, step->swapped ? mine : theirs, bytes);
    }
    pass->consumed += bytes;
    if (pass->consumed == fragment->bytes) {
        transport->ops->release(transport, peer);
        pass->consumed = 0;
    }
    advance(pass, cursor, bytes);
    return true;
}

static bool try_other(struct pass *pass, struct cursor *cursor)
{
    const struct step *step = &current(cursor)->step;
    if (step->kind == STEP_RECV || step->kind == STEP_RECV_REDUCE)
        return try_receive(pass, cursor);
    size_t bytes = bytes_left(pass, cursor);
    char *to = address(pass, cursor, step->to);
    struct operand from = operand_at(pass, cursor, step->from);
    if (step->kind == STEP_COPY)
        copy(pass, to, from, bytes);
    else
        combine(pass, to, from, operand_at(pass, cursor, step->with), bytes);
    advance(pass, cursor, bytes);
    return true;
}

static int provide_scratch(struct engine *engine, struct layout *layout)
{
    size_t needed = layout->slots * layout->slot_bytes;
    if (needed > engine->scratch_size) {
        free(engine->scratch);
        engine->scratch_size = roundup(needed, 65536);
        engine->scratch = aligned_alloc(64, engine->scratch_size);
    }
    layout->scratch = engine->scratch;
    if (needed == 0 || engine->scratch)
        return 0;
    engine->scratch_size = 0;
    health_fail_here(engine->port->health, "is out of memory");
    return -1;
}

int engine_run(struct engine *engine, const struct run *run)
{
    struct pass pass = {
        .run = run,
        .port = engine->port,
        .layout = layout_of(run->call, run->program, run->segment, engine->port->roster->hierarchy),
        .reduce = reduce_kernel(run->call->type, run->call->op),
        .cursors = {{.queue = &run->program->queues[SENDS]},
                    {.queue = &run->program->queues[OTHERS]}},
        .awaited = -1};
    if (provide_scratch(engine, &pass.layout) < 0)
        return -1;
    struct cursor *sends = &pass.cursors[SENDS], *others = &pass.cursors[OTHERS];
    seek(&pass, sends);
    seek(&pass, others);
    while (sends->iteration != FINISHED || others->iteration != FINISHED) {
        bool moved = is_ready(sends, others) && try_send(&pass, sends);
        moved |= is_ready(others, sends) && try_other(&pass, others);
        if (moved && health_status(pass.port->health) == CT_OK)
            port_moved(pass.port);
        else if (port_wait(pass.port, pass.awaited) < 0)
            return -1;
    }
    return port_flush(pass.port);
}

void engine_release(struct engine *engine)
{
    free(engine->scratch);
}
