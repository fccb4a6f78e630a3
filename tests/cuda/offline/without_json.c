/* In place of the runtime's parts that need Jansson, which a GPU machine may lack. */
#include <stdio.h>
#include <unistd.h>

#include "runtime/telemetry/recorder.h"
#include "runtime/coll/select/tuning.h"

void seat_init(struct seat *seat)
{
    *seat = (struct seat){.block = -1, .pod = -1, .leaf = -1};
    gethostname(seat->host, sizeof seat->host - 1);
}

/* Reads only what tests/cuda/ranks.c writes. */
int seat_decode(struct seat *seat, const char *text, struct error *error)
{
    seat_init(seat);
    if (sscanf(text, "{\"version\":1,\"host\":\"%255[^\"]\",\"block\":%d}", seat->host,
               &seat->block) != 2)
        return error_set(error, "the test build cannot read this plan");
    return 0;
}

int tuning_read(const char *path, struct selection *selection, struct error *error)
{
    (void)selection;
    return error_set(error, "the test build cannot read %s", path);
}

struct recorder *recorder_create(ct_group *group, const char *path)
{
    (void)group;
    say("the test build cannot write %s", path);
    return NULL;
}

void recorder_enter(struct recorder *recorder)
{
    (void)recorder;
}

void recorder_leave(struct recorder *recorder, const struct call *call)
{
    (void)recorder, (void)call;
}

void recorder_destroy(struct recorder *recorder)
{
    (void)recorder;
}
