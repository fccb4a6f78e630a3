/* A delivery is a series of records, each a length and that much JSON, and then a length of 0. The
 * receiver answers with one byte. The connection's detail says whether it is the sender's last. */
#include "runtime/telemetry/recording/relay.h"

#include <stdlib.h>

#include "topo/base/clock.h"

#define PATIENCE (2 * SECOND) /* for each record */
#define RECORD_SIZE_LIMIT (16 << 20)
#define DEPUTIES 2

static int write_text(int fd, const char *text)
{
    uint32_t length = strlen(text);
    int64_t deadline = clock_now() + PATIENCE;
    if (descriptor_write(fd, &length, sizeof length, deadline) < 0)
        return -1;
    return length ? descriptor_write(fd, text, length, deadline) : 0;
}

static int write_record(int fd, const struct record *record)
{
    json_t *value = record_to_json(record);
    char *text = value ? json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12)) : NULL;
    int result = text ? write_text(fd, text) : -1;
    free(text);
    json_decref(value);
    return result;
}

static bool deliver_to(const struct health *health, int rank, const struct report *report,
                       bool is_last)
{
    const struct members *members = health->members;
    if (health_status(health) == CT_ERROR_PEER && rank == health->culprit)
        return false;
    int fd = dial(members->peers, members->peer_of[rank], ROUTE_ANY,
                  (struct dial_tag){PURPOSE_REPORT, is_last, members->id});
    bool taken = fd >= 0;
    for (size_t i = 0; i < report->count && taken; i++)
        taken = write_record(fd, &report->records[i]) == 0;
    char answer;
    taken = taken && write_text(fd, "") == 0 &&
            descriptor_read(fd, &answer, 1, clock_now() + PATIENCE) == 0;
    descriptor_close(&fd);
    return taken;
}

int relay_send(const struct health *health, const struct report *report, bool is_last)
{
    /* The first children of a parent that is gone stand in for it. */
    for (int rank = health->members->rank; rank > 0; rank = relay_parent(rank)) {
        int parent = relay_parent(rank), first = (int)relay_first_child(parent);
        if (deliver_to(health, parent, report, is_last))
            return 0;
        for (int deputy = first; deputy < first + DEPUTIES && deputy < rank; deputy++)
            if (deliver_to(health, deputy, report, is_last))
                return 0;
    }
    return -1;
}

/* Returns 1 for a record, 0 at the end, or -1. */
static int read_record(int fd, struct report *report)
{
    uint32_t length;
    int64_t deadline = clock_now() + PATIENCE;
    if (descriptor_read(fd, &length, sizeof length, deadline) < 0 || length > RECORD_SIZE_LIMIT)
        return -1;
    if (length == 0)
        return 0;
    char *text = malloc(length);
    json_t *value = NULL;
    if (text && descriptor_read(fd, text, length, deadline) == 0)
        value = json_loadb(text, length, 0, NULL);
    struct record record;
    bool added = value && record_from_json(&record, value, NULL) == 0 &&
                 report_add(report, &record, true) == 0;
    json_decref(value);
    free(text);
    return added ? 1 : -1;
}

void relay_receive(int fd, struct report *report)
{
    int result;
    while ((result = read_record(fd, report)) > 0)
        continue;
    if (result == 0)
        descriptor_write(fd, "", 1, clock_now() + PATIENCE);
}
