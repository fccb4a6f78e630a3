#include "runtime/transport/verbs/setup/vote.h"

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
