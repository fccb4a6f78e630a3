#include "runtime/transport/vote.h"

static int first_with(const struct bootstrap *bootstrap, enum transport_outcome outcome)
{
    for (int rank = 0; rank < bootstrap->config->size; rank++)
        if (ballot_of(bootstrap, rank).outcome == outcome)
            return rank;
    return -1;
}

enum transport_outcome vote(const struct peers *peers, struct bootstrap *bootstrap,
                            struct ballot mine)
{
    _Static_assert(sizeof mine <= BOOTSTRAP_NOTE_SIZE, "a ballot is a note");
    if (bootstrap_exchange(bootstrap, 0, &mine, sizeof mine) < 0)
        return TRANSPORT_FAILED;
    int unusable = first_with(bootstrap, TRANSPORT_UNUSABLE);
    int against = unusable >= 0 ? unusable : first_with(bootstrap, TRANSPORT_ABSENT);
    if (against < 0)
        return TRANSPORT_READY;
    bool anywhere = unusable >= 0 || first_with(bootstrap, TRANSPORT_READY) >= 0;
    struct error cause = {""};
    if (against == peers->self)
        error_format(&cause, "%s: %s", peers_describe(peers, against).text, bootstrap->error->text);
    if (bootstrap_broadcast(bootstrap, against, &cause, sizeof cause) < 0)
        return TRANSPORT_FAILED;
    error_format(bootstrap->error, "%.*s", (int)sizeof cause.text - 1, cause.text);
    return anywhere ? TRANSPORT_UNUSABLE : TRANSPORT_ABSENT;
}

int first_peer_on(const struct peers *peers, int host)
{
    int peer = 0;
    while (peers->host_of[peer] != (host + peers->host_count) % peers->host_count)
        peer++;
    return peer;
}

/* A host that reaches neither neighbour on a rail loses it. A silence that no such host explains
 * costs both its ends the rail. `after` is by host. */
static rail_mask blame(const rail_mask *after, int hosts, int host)
{
    rail_mask inward = after[(host + hosts - 1) % hosts], outward = after[host];
    return (inward & outward) | (inward & ~after[(host + hosts - 2) % hosts]) |
           (outward & ~after[(host + 1) % hosts]);
}

static int check_pairs(const struct peers *peers, const rail_mask *rails_of, struct error *error)
{
    for (int peer = 0; peer < peers->count; peer++)
        if (!(rails_of[peer] & rails_of[peers->self]) && !peers_is_local(peers, peer))
            return error_set(error, "it and %s share no working RDMA rail",
                             peers_describe(peers, peer).text);
    return 0;
}

enum transport_outcome vote_on_rails(const struct peers *peers, struct bootstrap *bootstrap,
                                     int result, rail_mask silent, rail_mask *rails_of)
{
    rail_mask *after = calloc(peers->host_count, sizeof *after);
    enum transport_outcome outcome =
        vote_on_result(peers, bootstrap, after ? result : error_no_memory(bootstrap->error),
                       (struct ballot){.rails = silent});
    if (outcome == TRANSPORT_READY && after) {
        for (int peer = 0; peer < peers->count; peer++)
            after[peers->host_of[peer]] |= ballot_of(bootstrap, peer).rails;
        for (int peer = 0; peer < peers->count; peer++)
            rails_of[peer] &= ~blame(after, peers->host_count, peers->host_of[peer]);
        outcome = vote_on_result(peers, bootstrap, check_pairs(peers, rails_of, bootstrap->error),
                                 (struct ballot){0});
    }
    free(after);
    return outcome;
}
