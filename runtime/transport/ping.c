#include "runtime/transport/ping.h"

#include "runtime/transport/endpoint.h"

/* Anything counts as an answer, since the real one may be behind much data. */
static uint64_t mark_of(const struct path *path)
{
    return (uint64_t)(path->received + path->acknowledged) << 32 | path->left;
}

void ping_start(struct ping *ping, struct worker *worker, int peer)
{
    struct endpoint *endpoint = endpoint_to(worker, peer);
    *ping = (struct ping){0};
    if (!endpoint || endpoint->lost || endpoint->transport->ops->delivers_at_once)
        return;
    ping->endpoint = endpoint;
    endpoint_drain(endpoint);
    endpoint->transfers++; /* so that it is read */
    endpoint_activate(endpoint);
    for (int rail = 0; rail < endpoint->transport->rail_count; rail++) {
        ping->marks[rail] = mark_of(&endpoint->paths[rail]);
        if (endpoint->usable >> rail & 1)
            path_queue_plain(&endpoint->paths[rail], FRAME_VOID, true);
    }
}

bool ping_is_done(struct ping *ping)
{
    const struct endpoint *endpoint = ping->endpoint;
    for (int rail = 0; endpoint && rail < endpoint->transport->rail_count; rail++)
        if (endpoint->usable >> rail & 1 && mark_of(&endpoint->paths[rail]) != ping->marks[rail])
            ping->answered |= 1U << rail;
    return !endpoint || !(endpoint->usable & ~ping->answered);
}

rail_mask ping_end(struct ping *ping)
{
    if (!ping->endpoint)
        return 0;
    ping_is_done(ping);
    ping->endpoint->transfers--;
    return ((1U << ping->endpoint->transport->rail_count) - 1) & ~ping->answered;
}

bool worker_is_cut_off_from(const struct worker *worker, int peer)
{
    const struct endpoint *endpoint = id_table_find(&worker->endpoints, 0, peer);
    return endpoint && endpoint->lost && !endpoint->lost_here && endpoint->cause.text[0];
}

bool worker_awaits(const struct worker *worker, int peer)
{
    const struct endpoint *endpoint = id_table_find(&worker->endpoints, 0, peer);
    return endpoint && !endpoint_is_settled(endpoint);
}

static bool owes_an_answer(const struct path *path)
{
    return path->unsent ||
           (!path->transport->ops->delivers_at_once && path->acknowledged != path->numbered);
}

void worker_drop_if_impaired(struct worker *worker, int peer, bool suspect)
{
    struct endpoint *endpoint = id_table_find(&worker->endpoints, 0, peer);
    for (int rail = 0; endpoint && rail < endpoint->transport->rail_count; rail++) {
        const struct path *path = &endpoint->paths[rail];
        if (path->failed || path->on_trial || (suspect && owes_an_answer(path)))
            endpoint_lose(endpoint, "no answer");
    }
}
