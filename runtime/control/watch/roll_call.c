#include "runtime/control/watch/roll_call.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/control/connect/descriptor.h"
#include "runtime/control/connect/huddle.h"
#include "topo/base/clock.h"

#define PROBE_INTERVAL (300 * MILLISECOND)

enum presence {
    UNKNOWN,
    PRESENT,
    ABSENT
};

struct roll {
    struct switchboard *switchboard;
    const struct roster *roster;
    int64_t patience;
    uint8_t *presence;
    int *connections;
};

/* Dials a rank, and strikes it off if that fails: with its whole host, unless the host answered. */
static int call(struct roll *roll, int rank, uint32_t tag)
{
    int fd = switchboard_dial(roll->switchboard, rank, ROUTE_ANY, PURPOSE_REGROUP, tag);
    if (fd >= 0 || errno == EMFILE)
        return fd;
    const int *host_of = roll->roster->hierarchy->host_of;
    bool host_lost = errno != ECONNREFUSED && !roster_is_local(roll->roster, rank);
    for (int other = 0; other < roll->roster->size; other++)
        if (roll->presence[other] == UNKNOWN &&
            (other == rank || (host_lost && host_of[other] == host_of[rank])))
            roll->presence[other] = ABSENT;
    return -1;
}

static void take_reports(struct roll *roll)
{
    struct connection report;
    while (switchboard_take(roll->switchboard, PURPOSE_REGROUP, &report)) {
        if (report.tag == REGROUP_ROLL_CALL && roll->connections[report.peer] < 0) {
            roll->connections[report.peer] = report.fd;
            roll->presence[report.peer] = PRESENT;
        } else {
            descriptor_close(&report.fd);
        }
    }
}

static void probe_the_missing(struct roll *roll)
{
    for (int rank = 0; rank < roll->roster->size; rank++) {
        int fd = roll->presence[rank] == UNKNOWN ? call(roll, rank, REGROUP_PROBE) : -1;
        descriptor_close(&fd);
    }
}

static void preside(struct roll *roll)
{
    int size = roll->roster->size;
    int64_t deadline = clock_now() + roll->patience, next_probe = clock_now() + PROBE_INTERVAL;
    int64_t interval = PROBE_INTERVAL;
    roll->presence[roll->roster->rank] = PRESENT;
    for (take_reports(roll); memchr(roll->presence, UNKNOWN, size) && clock_now() < deadline;
         take_reports(roll)) {
        if (descriptor_await(switchboard_event(roll->switchboard, PURPOSE_REGROUP), POLLIN,
                             next_probe) == 0)
            continue;
        probe_the_missing(roll);
        interval += interval / 2; /* each probe holds a descriptor of a rank that is only late */
        next_probe = clock_now() + interval < deadline ? clock_now() + interval : deadline;
    }
    for (int rank = 0; rank < size; rank++) {
        if (roll->connections[rank] >= 0)
            descriptor_write(roll->connections[rank], roll->presence, size, clock_now() + SECOND);
        descriptor_close(&roll->connections[rank]);
    }
}

/* Returns whether `chair` gave the verdict. It may come late itself, and then wait as long. */
static bool report_to(struct roll *roll, int chair, uint8_t *verdict)
{
    int fd = call(roll, chair, REGROUP_ROLL_CALL), size = roll->roster->size;
    bool answered =
        fd >= 0 && descriptor_read(fd, verdict, size, clock_now() + 2 * roll->patience) == 0;
    descriptor_close(&fd);
    if (answered)
        memcpy(roll->presence, verdict, size);
    else
        roll->presence[chair] = ABSENT;
    return answered;
}

int roll_call(struct switchboard *switchboard, const struct health *health, int64_t patience,
              int *survivors, struct error *error)
{
    const struct roster *roster = health->roster;
    /* `survivors` holds the connections until the end. The second half is room for a verdict. */
    struct roll roll = {switchboard, roster, patience, calloc(2, roster->size), survivors};
    if (!roll.presence)
        return error_no_memory(error);
    memset(roll.connections, -1, roster->size * sizeof *roll.connections);
    bool culprit_is_out =
        health_status(health) == CT_ERROR_PEER || health_status(health) == CT_ERROR_DEADLINE;
    if (culprit_is_out && health->culprit >= 0)
        roll.presence[health->culprit] = ABSENT;

    bool decided = roll.presence[roster->rank] == ABSENT;
    for (int chair = 0; chair < roster->rank && !decided; chair++)
        decided = roll.presence[chair] == UNKNOWN &&
                  report_to(&roll, chair, roll.presence + roster->size);
    if (!decided)
        preside(&roll);

    int count = 0;
    for (int rank = 0; rank < roster->size; rank++)
        if (roll.presence[rank] == PRESENT)
            survivors[count++] = rank;
    free(roll.presence);
    return count;
}
