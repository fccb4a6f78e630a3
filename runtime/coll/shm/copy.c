#include "runtime/coll/shm/copy.h"

#include <stdint.h>

#include "topo/base/array.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#define CACHE_AHEAD 1024
#define MEMORY_AHEAD 2048

static bool is_amd(void)
{
#ifdef __x86_64__
    return __builtin_cpu_is("amd");
#else
    return false;
#endif
}

/* About what one core can keep of the caches while its neighbours are as busy. */
size_t copy_cache_budget(void)
{
    return (size_t)(is_amd() ? 12 : 6) << 20;
}

static bool is_in_memory(struct span span)
{
    return span.state == FAR || span.state == UNTOUCHED;
}

static void look_ahead(struct lookahead *ahead, struct span span, bool written, size_t bytes)
{
    if (span.state == NEAR)
        return;
    bool claims = written || span.state == FOR_KEEPING;
    for (size_t at = 0; !is_in_memory(span) && at < MIN(bytes, CACHE_AHEAD); at += CACHE_LINE) {
        if (claims)
            claim_line(span.at + at);
        else
            fetch_line(span.at + at);
    }
    if (claims)
        ahead->write[!written] = span.at + CACHE_AHEAD;
    else
        ahead->read = span.at + (is_in_memory(span) ? MEMORY_AHEAD : CACHE_AHEAD);
}

static void move(const struct copy *copy, size_t at, size_t bytes, const struct lookahead *ahead)
{
    if (copy->reduce)
        copy->reduce(copy->to.at + at, copy->from.at + at, copy->with.at + at,
                     bytes >> __builtin_ctzl(copy->element), ahead);
    else
        reduce_copy(copy->to.at + at, copy->from.at + at, bytes, ahead);
}

static struct span past_the_box(struct span span, size_t at)
{
    return is_in_memory(span) ? (struct span){span.at + at, FAR} : (struct span){0};
}

void copy_run(const struct copy *copy, size_t bytes)
{
    struct lookahead ahead = {0}, last = {0};
    look_ahead(&ahead, copy->from, false, bytes);
    look_ahead(&ahead, copy->with, false, bytes);
    look_ahead(&ahead, copy->to, true, bytes);
    size_t body = bytes > CACHE_AHEAD ? (bytes - CACHE_AHEAD) / CACHE_LINE * CACHE_LINE : 0;
    if (body)
        move(copy, 0, body, &ahead);
    /* The lines after a box are a peer's, and must be left where they are. */
    look_ahead(&last, past_the_box(copy->from, body), false, 0);
    look_ahead(&last, past_the_box(copy->to, body), true, 0);
    move(copy, body, bytes - body, &last);
}

/* Stores that pass the cache by save reading the line first. That gains a third on AMD's cores, but
 * loses to prefetching on a Skylake Xeon. */
static void stream(char *to, const char *from, size_t bytes, const char *next)
{
    size_t at = MIN(bytes, -(uintptr_t)to % CACHE_LINE);
    memcpy(to, from, at);
#ifdef __x86_64__
    for (; at + CACHE_LINE <= bytes; at += CACHE_LINE) {
        if (next)
            fetch_line(next + at);
#pragma GCC unroll 4
        for (size_t i = at; i < at + CACHE_LINE; i += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
    }
    _mm_sfence();
#else
    (void)next;
#endif
    memcpy(to + at, from + at, bytes - at);
}

/* Among caches libc is quickest, as its string moves write whole lines without reading them first.
 */
void copy_span(struct span to, struct span from, size_t bytes)
{
    if (to.at == from.at)
        return;
    if (to.state == UNTOUCHED && is_amd())
        stream(to.at, from.at, bytes, NULL);
    else if (is_in_memory(to) || is_in_memory(from))
        copy_run(&(struct copy){.to = to, .from = from, .element = 1}, bytes);
    else
        memcpy(to.at, from.at, bytes);
}

void copy_fetching(struct span to, struct span from, size_t bytes, const char *next)
{
    if (to.state == UNTOUCHED && is_amd())
        stream(to.at, from.at, bytes, next);
    else
        reduce_copy(
            to.at, from.at, bytes,
            &(struct lookahead){next, {to.state == UNTOUCHED ? to.at + CACHE_AHEAD : NULL}});
}
