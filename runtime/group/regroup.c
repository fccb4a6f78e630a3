/* Makes a group of some of another's ranks. Each brings its own seat along, so the new group has
 * its own hierarchy. */
#include <stdlib.h>

#include "runtime/control/connect/huddle.h"
#include "runtime/control/watch/roll_call.h"
#include "runtime/group/life.h"
#include "topo/base/clock.h"

struct wish {
    int32_t color, key, rank;
};

static ct_status regroup(ct_group *parent, struct huddle *huddle, ct_group **group,
                         struct error *error)
{
    ct_status status = CT_ERROR_PEER;
    error_format(error, "cannot make the group: its ranks cannot reach each other");
    if (huddle_open(huddle) == 0) {
        struct settings settings = parent->settings;
        if (settings.job_rank < 0)
            settings.job_rank = parent->config.rank;
        ct_group_config config = {.rank = huddle->index,
                                  .size = huddle->size,
                                  .allgather = huddle_allgather,
                                  .context = huddle,
                                  .flags = parent->config.flags};
        status = group_create(&config, &settings, group, error);
    }
    huddle_close(huddle);
    if (status == CT_OK) {
        (*group)->config.idle = parent->config.idle;
        (*group)->config.context = parent->config.context;
    }
    return status;
}

static int find(const int *members, int count, int rank)
{
    while (count-- > 0 && members[count] != rank)
        continue;
    return count;
}

static int compare_wishes(const void *left, const void *right)
{
    const struct wish *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->rank - b->rank;
}

static ct_status split_by(ct_group *parent, struct wish mine, struct wish *wishes, int *members,
                          ct_group **group, struct error *error)
{
    struct call exchange = {.collective = ALLGATHER,
                            .type = CT_UINT8,
                            .count = sizeof mine,
                            .input = &mine,
                            .output = wishes};
    ct_status status = group_submit(parent, &exchange, NULL, error);
    if (status != CT_OK || mine.color < 0)
        return status;
    qsort(wishes, parent->config.size, sizeof *wishes, compare_wishes);
    struct huddle huddle = {.switchboard = parent->switchboard,
                            .members = members,
                            .tag = REGROUP_SPLIT,
                            .deadline = clock_now() + parent->settings.start_limit,
                            .health = &parent->health};
    for (int i = 0; i < parent->config.size; i++)
        if (wishes[i].color == mine.color)
            members[huddle.size++] = wishes[i].rank;
    huddle.index = find(members, huddle.size, mine.rank);
    status = regroup(parent, &huddle, group, error);
    if (status != CT_OK && health_status(&parent->health) != CT_OK)
        error_format(error, "cannot make the group: %s", parent->health.reason.text);
    return status;
}

ct_status group_split(ct_group *parent, int color, int key, ct_group **group, struct error *error)
{
    struct wish *wishes = calloc(parent->config.size, sizeof *wishes);
    int *members = calloc(parent->config.size, sizeof *members);
    ct_status status = CT_ERROR_SYSTEM;
    if (wishes && members) {
        struct wish mine = {color, key, parent->config.rank};
        status = split_by(parent, mine, wishes, members, group, error);
    } else {
        health_fail_here(&parent->health, "is out of memory");
        error_format(error, "out of memory");
    }
    free(wishes);
    free(members);
    return status;
}

ct_status group_shrink(ct_group *broken, ct_group **group, struct error *error)
{
    int64_t patience = broken->settings.start_limit;
    int *members = calloc(broken->config.size, sizeof *members);
    int count = members ? roll_call(broken->switchboard, &broken->health, patience, members, error)
                        : error_no_memory(error);
    struct huddle huddle = {.switchboard = broken->switchboard,
                            .members = members,
                            .size = count,
                            .index = find(members, count, broken->config.rank),
                            .tag = REGROUP_SHRINK,
                            .deadline = clock_now() + patience};
    ct_status status = count < 0 ? CT_ERROR_SYSTEM : CT_ERROR_PEER;
    if (huddle.index >= 0)
        status = regroup(broken, &huddle, group, error);
    else if (count >= 0)
        error_format(error, "the others go on without rank %d: %s", broken->config.rank,
                     broken->health.reason.text);
    free(members);
    return status;
}
