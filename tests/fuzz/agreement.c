/* A rank in a shrink takes any messages. Each has four bytes in front: its sender, its number of
 * facts, the time that passes, and what the program does. */
#include "runtime/membership/agreement/connectivity.h"
#include "runtime/membership/agreement/recovery.h"
#include "tests/fuzz/fuzz.h"
#include "topo/base/array.h"

#define RANKS 60
#define PREFIX 4

static void check_sent(void *rank, int to, const struct agreement_message *message)
{
    struct agreement_message copy;
    assert(to >= 0 && to < RANKS && to != *(int *)rank);
    assert(agreement_message_read(&copy, message, agreement_message_size(message), RANKS));
}

static void check_members(const struct recovery *recovery)
{
    const struct agreement_terms *terms = &recovery->agreement->terms;
    int count = 0, partners[MOST_PARTNERS];
    for (int rank = 0; rank < RANKS; rank++)
        count += recovery->members[rank];
    assert(count == recovery->size);
    count = connectivity_partners(terms->hierarchy, recovery->members, terms->rank, partners);
    while (count-- > 0)
        assert(recovery->members[partners[count]]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct labels labels[RANKS];
    for (int rank = 0; rank < RANKS; rank++)
        labels[rank] = (struct labels){rank / 2, -1, -1, -1, 0, -1};
    struct hierarchy *hierarchy = hierarchy_create(labels, NULL, RANKS, 2);
    int rank = data[0] % RANKS;
    int64_t now = 1;
    struct agreement_terms terms = {hierarchy, rank, SECOND, SECOND, false, check_sent, &rank};
    struct agreement agreement;
    struct recovery recovery;
    assert(agreement_init(&agreement, &terms, now) == 0 &&
           recovery_init(&recovery, &agreement) == 0);
    for (size_t at = 1, bytes; at + PREFIX <= size; at += PREFIX + bytes) {
        struct agreement_message message = {.fact_count = data[at + 1] % 32};
        bytes = MIN(agreement_message_size(&message), size - at - PREFIX);
        now += data[at + 2] * MILLISECOND;
        if (data[at + 3] & 1 && recovery.stage != RECOVERY_DONE)
            agreement_vote(&agreement);
        if (agreement_message_read(&message, data + at + PREFIX, bytes, RANKS))
            agreement_receive(&agreement, data[at] % RANKS, &message, now);
        agreement_advance(&agreement, now);
        if (recovery.stage != RECOVERY_DONE && recovery_advance(&recovery))
            check_members(&recovery);
        assert(agreement.decided <= agreement.view.count);
    }
    free(recovery.members);
    agreement_release(&agreement);
    hierarchy_destroy(hierarchy);
    return 0;
}
