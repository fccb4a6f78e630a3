#include "topo/base/recording.h"
#include "colltopo.h"
#include "runtime/telemetry/recording/identity.h"
#include "runtime/telemetry/recording/publisher.h"
#include "runtime/telemetry/recording/statistics.h"
#include "runtime/telemetry/recording/waiting.h"

int ct_record_start(int rank)
{
    const char *pattern = getenv(REPORT_VARIABLE);
    if (!pattern || !*pattern || rank < 0)
        return 0;
    struct location location;
    struct record identity;
    struct error error = {"out of memory"};
    identity_location(&location);
    identity_init(&identity, rank, identity_local_rank(0), &location);
    /* Without a collector, the groups carry the record. */
    if (statistics_open(0, &identity) &&
        (!delivery_collector(pattern) || publisher_start(pattern, &error) == 0))
        return 1;
    say("rank %d will be missing from the report: %s", rank, error.text);
    return 0;
}

void ct_record_wait_begin(void)
{
    waiting_begin();
}

void ct_record_wait_end(int is_done)
{
    waiting_end(!is_done);
}

void ct_record_send(int peer, size_t bytes)
{
    struct statistics *rank = statistics_find(0);
    if (rank)
        statistics_note_send(rank, peer, bytes);
}
