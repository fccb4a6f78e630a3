#include "topo/base/recording.h"
#include <unistd.h>

#include "colltopo.h"
#include "runtime/telemetry/recording/identity.h"
#include "runtime/telemetry/recording/publisher.h"
#include "runtime/telemetry/recording/statistics.h"
#include "runtime/telemetry/recording/waiting.h"

static pid_t recorded_process;
static char *recorded_pattern;

/* Without a collector the groups carry the record, but there may never have been one. */
static void publish_if_unreported(void)
{
    if (getpid() == recorded_process && !statistics_has_had_group(statistics_find(0)) &&
        publisher_start(recorded_pattern, NULL) == 0)
        publisher_flush(true, PUBLISHER_PATIENCE);
}

static int arrange_report(const char *pattern, struct error *error)
{
    if (delivery_collector(pattern))
        return publisher_start(pattern, error);
    if (recorded_pattern)
        return 0;
    recorded_process = getpid();
    return (recorded_pattern = strdup(pattern)) && atexit(publish_if_unreported) == 0 ? 0 : -1;
}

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
    if (statistics_open(0, &identity) && arrange_report(pattern, &error) == 0)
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
