#include "runtime/membership/agreement/survivors.h"

#include <errno.h>

#include "runtime/membership/agreement/allgather.h"
#include "topo/base/array.h"

#define PROBE_INTERVAL (300 * MILLISECOND)

enum presence {
    UNKNOWN,
    PRESENT,
    ABSENT
};

struct agreement {
    struct inbox *inbox;
    struct watch *watch;
    const struct members *members;
    int64_t patience;
    uint8_t *presence;
    int *connections;
};

/* Dials a rank, and strikes it off if that fails: with its whole host, unless the host answered. */
static int call(struct agreement *agreement, int rank, uint32_t detail)
{
    const struct members *members = agreement->members;
    int fd = dial(members->peers, members->peer_of[rank], ROUTE_ANY,
                  (struct dial_tag){PURPOSE_SHRINK, detail, members->id});
    if (fd >= 0 || errno == EMFILE)
        return fd;
    const int *host_of = members->hierarchy->host_of;
    bool host_lost = errno != ECONNREFUSED && !members_is_local(members, rank);
    for (int other = 0; other < members->size; other++)
        if (agreement->presence[other] == UNKNOWN &&
            (other == rank || (host_lost && host_of[other] == host_of[rank])))
            agreement->presence[other] = ABSENT;
    return -1;
}

static void take_report(struct agreement *agreement, struct connection *report)
{
    int rank = members_rank_of(agreement->members, report->peer);
    if (report->tag.detail == SHRINK_REPORT && rank >= 0 && agreement->connections[rank] < 0) {
        agreement->connections[rank] = report->fd;
        agreement->presence[rank] = PRESENT;
    } else {
        descriptor_close(&report->fd);
    }
}

/* A process outlives its teams, so one that answers may have left this one all the same. */
static void probe_the_missing(struct agreement *agreement)
{
    for (int rank = 0; rank < agreement->members->size; rank++) {
        if (agreement->presence[rank] == UNKNOWN && watch_has_left(agreement->watch, rank, true))
            agreement->presence[rank] = ABSENT;
        int fd = agreement->presence[rank] == UNKNOWN ? call(agreement, rank, SHRINK_PROBE) : -1;
        descriptor_close(&fd);
    }
}

static void decide(struct agreement *agreement)
{
    const struct members *members = agreement->members;
    int64_t deadline = clock_now() + agreement->patience, interval = PROBE_INTERVAL;
    int64_t next_probe = clock_now() + interval;
    agreement->presence[members->rank] = PRESENT;
    for (struct connection report; memchr(agreement->presence, UNKNOWN, members->size);) {
        if (inbox_await(agreement->inbox, PURPOSE_SHRINK, members->id, next_probe, NULL, &report) ==
            0) {
            take_report(agreement, &report);
            continue;
        }
        if (errno != ETIMEDOUT || clock_now() >= deadline)
            break;
        probe_the_missing(agreement);
        interval += interval / 2; /* each probe holds a descriptor of a rank that is only late */
        next_probe = MIN(clock_now() + interval, deadline);
    }
    for (int rank = 0; rank < members->size; rank++) {
        if (agreement->connections[rank] >= 0)
            descriptor_write(agreement->connections[rank], agreement->presence, members->size,
                             clock_now() + SECOND);
        descriptor_close(&agreement->connections[rank]);
    }
}

/* Returns whether `leader` gave the verdict. It may come late itself, and then wait as long. */
static bool report_to(struct agreement *agreement, int leader, uint8_t *verdict)
{
    int fd = call(agreement, leader, SHRINK_REPORT), size = agreement->members->size;
    int64_t deadline = clock_now() + 2 * agreement->patience;
    while (fd >= 0 && descriptor_await(fd, POLLIN, clock_now() + PROBE_INTERVAL) < 0)
        if (clock_now() >= deadline || watch_has_left(agreement->watch, leader, true))
            descriptor_close(&fd);
    bool answered = fd >= 0 && descriptor_read(fd, verdict, size, deadline) == 0;
    descriptor_close(&fd);
    if (answered)
        memcpy(agreement->presence, verdict, size);
    else
        agreement->presence[leader] = ABSENT;
    return answered;
}

int survivors_agree(struct inbox *inbox, struct watch *watch, const struct health *health,
                    int64_t patience, int *survivors)
{
    const struct members *members = health->members;
    /* `survivors` holds the connections until the end. The second half is room for a verdict. */
    struct agreement agreement = {inbox,    watch, members, patience, calloc(2, members->size),
                                  survivors};
    if (!agreement.presence)
        return -1;
    memset(agreement.connections, -1, members->size * sizeof *agreement.connections);
    bool culprit_is_out =
        health_status(health) == CT_ERROR_PEER || health_status(health) == CT_ERROR_DEADLINE;
    if (culprit_is_out && health->culprit >= 0)
        agreement.presence[health->culprit] = ABSENT;

    bool decided = agreement.presence[members->rank] == ABSENT;
    for (int leader = 0; leader < members->rank && !decided; leader++)
        decided = agreement.presence[leader] == UNKNOWN &&
                  report_to(&agreement, leader, agreement.presence + members->size);
    if (!decided)
        decide(&agreement);

    int count = 0;
    for (int rank = 0; rank < members->size; rank++)
        if (agreement.presence[rank] == PRESENT)
            survivors[count++] = rank;
    free(agreement.presence);
    return count;
}
