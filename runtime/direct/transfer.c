#include "runtime/direct/transfer.h"

#include "topo/base/array.h"

#define LINE 64
#define CACHE_AHEAD 1024
#define MEMORY_AHEAD 2048

static void look_ahead(struct lookahead *ahead, struct span span, bool written, size_t bytes)
{
    if (span.whereabouts == NEAR)
        return;
    bool claims = written || span.whereabouts == FOR_KEEPING;
    for (size_t at = 0; span.whereabouts != FAR && at < MIN(bytes, CACHE_AHEAD); at += LINE) {
        if (claims)
            claim_line(span.at + at);
        else
            fetch_line(span.at + at);
    }
    if (claims)
        ahead->write[!written] = span.at + CACHE_AHEAD;
    else
        ahead->read = span.at + (span.whereabouts == FAR ? MEMORY_AHEAD : CACHE_AHEAD);
}

static void move(const struct transfer *transfer, size_t at, size_t bytes,
                 const struct lookahead *ahead)
{
    if (transfer->reduce)
        transfer->reduce(transfer->to.at + at, transfer->from.at + at, transfer->with.at + at,
                         bytes >> __builtin_ctzl(transfer->element), ahead);
    else
        reduce_copy(transfer->to.at + at, transfer->from.at + at, bytes, ahead);
}

static struct span past_the_box(struct span span, size_t at)
{
    return span.whereabouts == FAR ? (struct span){span.at + at, FAR} : (struct span){0};
}

void transfer_run(const struct transfer *transfer, size_t bytes)
{
    struct lookahead ahead = {0}, last = {0};
    look_ahead(&ahead, transfer->from, false, bytes);
    look_ahead(&ahead, transfer->with, false, bytes);
    look_ahead(&ahead, transfer->to, true, bytes);
    size_t body = bytes > CACHE_AHEAD ? (bytes - CACHE_AHEAD) / LINE * LINE : 0;
    if (body)
        move(transfer, 0, body, &ahead);
    /* The lines after a box are a peer's, and must be left where they are. */
    look_ahead(&last, past_the_box(transfer->from, body), false, 0);
    look_ahead(&last, past_the_box(transfer->to, body), true, 0);
    move(transfer, body, bytes - body, &last);
}
