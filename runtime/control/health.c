#include "runtime/control/health.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/control/connect/descriptor.h"
#include "runtime/schedule/collective.h"
#include "topo/base/clock.h"

#define NEWS_DELAY (400 * MILLISECOND)
#define SIGNATURE_WORDS (sizeof(struct signature) / sizeof(uint64_t))

int health_init(struct health *health, const struct roster *roster, struct error *error)
{
    memset(health, 0, sizeof *health);
    health->event = event_create();
    if (health->event < 0)
        return error_set(error, "cannot make an event: %s", descriptor_strerror(errno));
    health->roster = roster;
    health->culprit = -1;
    pthread_mutex_init(&health->lock, NULL);
    return 0;
}

void health_release(struct health *health)
{
    if (!health->roster)
        return;
    descriptor_close(&health->event);
    pthread_mutex_destroy(&health->lock);
}

void health_fail(struct health *health, ct_status status, int culprit, const char *format, ...)
{
    pthread_mutex_lock(&health->lock);
    if (health_status(health) == CT_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(health->reason.text, sizeof health->reason.text, format, arguments);
        va_end(arguments);
        health->culprit = culprit;
        atomic_store_explicit(&health->status, status, memory_order_release);
        event_raise(health->event);
    }
    pthread_mutex_unlock(&health->lock);
}

void health_fail_here(struct health *health, const char *format, ...)
{
    struct error what;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.text, sizeof what.text, format, arguments);
    va_end(arguments);
    int rank = health->roster->rank;
    health_fail(health, CT_ERROR_SYSTEM, rank, "%s %s", roster_describe(health->roster, rank).text,
                what.text);
}

void health_lose_peer(struct health *health, int peer, const char *cause)
{
    descriptor_await(health->event, POLLIN, clock_now() + NEWS_DELAY);
    health_fail(health, CT_ERROR_PEER, peer, "%s %s", roster_describe(health->roster, peer).text,
                cause);
}

void health_mismatch(struct health *health, const struct signature *mine, int peer,
                     const struct signature *theirs)
{
    /* Data left over from an earlier collective shows that the ranks differed back then. */
    struct signature earlier;
    if (mine->collective != SEND_RECV && health_recall(health, theirs->sequence, &earlier) &&
        !signature_equal(&earlier, theirs))
        mine = &earlier;
    /* If the peer has gone past this collective, the heartbeats will show what it called instead.
     */
    if (mine->collective != SEND_RECV && theirs->sequence > mine->sequence)
        descriptor_await(health->event, POLLIN, clock_now() + 3 * NEWS_DELAY);
    const struct roster *roster = health->roster;
    health_fail(health, CT_ERROR_MISMATCH, peer,
                "the ranks disagree: %s called %s, but %s called %s",
                roster_describe(roster, roster->rank).text, signature_describe(mine).text,
                roster_describe(roster, peer).text, signature_describe(theirs).text);
}

/* Word 0, the sequence number, guards the others as in a seqlock. */
void health_enter(struct health *health, const struct signature *signature)
{
    uint64_t words[SIGNATURE_WORDS];
    memcpy(words, signature, sizeof words);
    _Atomic uint64_t *entry = health->history[signature->sequence % HISTORY_LENGTH];
    atomic_store_explicit(&entry[0], 0, memory_order_relaxed);
    for (size_t i = SIGNATURE_WORDS; i-- > 0;)
        atomic_store_explicit(&entry[i], words[i], memory_order_release);
    atomic_store_explicit(&health->entered, signature->sequence, memory_order_release);
}

bool health_recall(const struct health *health, uint64_t sequence, struct signature *signature)
{
    uint64_t words[SIGNATURE_WORDS];
    const _Atomic uint64_t *entry = health->history[sequence % HISTORY_LENGTH];
    for (size_t i = 0; i < SIGNATURE_WORDS; i++)
        words[i] = atomic_load_explicit(&entry[i], memory_order_acquire);
    memcpy(signature, words, sizeof words);
    return sequence > 0 && words[0] == sequence && atomic_load(&entry[0]) == sequence;
}
