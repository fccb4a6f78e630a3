/* In place of the runtime's parts that need Jansson, which a GPU machine may lack. */
#include <stdio.h>
#include <unistd.h>

#include "runtime/coll/select/tuning.h"
#include "runtime/telemetry/recorder.h"

void location_init(struct location *location)
{
    *location = (struct location){.block = -1, .pod = -1, .leaf = -1};
    gethostname(location->host, sizeof location->host - 1);
}

/* Reads only what tests/integration/cuda/ranks.c writes. */
int location_decode(struct location *location, const char *text, struct error *error)
{
    location_init(location);
    if (sscanf(text, "{\"version\":1,\"host\":\"%255[^\"]\",\"block\":%d}", location->host,
               &location->block) != 2)
        return error_set(error, "the test build cannot read this plan");
    return 0;
}

int tuning_read(const char *path, struct selection *selection, struct error *error)
{
    (void)selection;
    return error_set(error, "the test build cannot read %s", path);
}

struct reporter *reporter_create(struct inbox *inbox, struct link_source *links, const char *path)
{
    (void)inbox, (void)links;
    say("the test build cannot write %s", path);
    return NULL;
}

void reporter_destroy(struct reporter *reporter)
{
    (void)reporter;
}

struct recorder *recorder_create(struct reporter *reporter, const struct health *health)
{
    (void)reporter, (void)health;
    return NULL;
}

void recorder_note(struct recorder *recorder, const struct call *call, int64_t start, int64_t end)
{
    (void)recorder, (void)call, (void)start, (void)end;
}

void waiting_begin(void)
{
}

void waiting_end(bool in_vain)
{
    (void)in_vain;
}

void recorder_await_report(struct recorder *recorder)
{
    (void)recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    (void)recorder;
}
