#include "runtime/control/connect/huddle.h"

#include "runtime/control/connect/descriptor.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

static bool has_child(const struct huddle *huddle, int level)
{
    return level < (int)ARRAY_LENGTH(huddle->children) &&
           huddle->index % (INT64_C(2) << level) == 0 && huddle->size - huddle->index > 1 << level;
}

static int await_input(const struct huddle *huddle, int fd)
{
    while (descriptor_await(fd, POLLIN, clock_now() + 100 * MILLISECOND) < 0)
        if (fd < 0 || clock_now() > huddle->deadline ||
            (huddle->health && health_status(huddle->health) != CT_OK))
            return -1;
    return 0;
}

static void seat_child(struct huddle *huddle, struct connection *call)
{
    for (int level = 0; call->tag == huddle->tag && has_child(huddle, level); level++) {
        if (huddle->members[huddle->index + (1 << level)] == call->peer &&
            huddle->children[level] < 0) {
            huddle->children[level] = call->fd;
            return;
        }
    }
    descriptor_close(&call->fd);
}

int huddle_open(struct huddle *huddle)
{
    huddle->parent = -1;
    memset(huddle->children, -1, sizeof huddle->children);
    if (huddle->index > 0) {
        int parent = huddle->members[huddle->index & (huddle->index - 1)];
        huddle->parent =
            switchboard_dial(huddle->switchboard, parent, ROUTE_ANY, PURPOSE_REGROUP, huddle->tag);
        if (huddle->parent < 0)
            return -1;
    }
    for (int level = 0; has_child(huddle, level); level++) {
        while (huddle->children[level] < 0) {
            struct connection call;
            if (switchboard_take(huddle->switchboard, PURPOSE_REGROUP, &call))
                seat_child(huddle, &call);
            else if (await_input(huddle, switchboard_event(huddle->switchboard, PURPOSE_REGROUP)) <
                     0)
                return -1;
        }
    }
    return 0;
}

void huddle_close(struct huddle *huddle)
{
    descriptor_close(&huddle->parent);
    for (size_t level = 0; level < ARRAY_LENGTH(huddle->children); level++)
        descriptor_close(&huddle->children[level]);
}

static int receive(const struct huddle *huddle, int fd, void *data, size_t bytes)
{
    return await_input(huddle, fd) < 0 ? -1 : descriptor_read(fd, data, bytes, huddle->deadline);
}

int huddle_allgather(void *context, const void *mine, void *all, size_t bytes)
{
    struct huddle *huddle = context;
    char *subtree = (char *)all + huddle->index * bytes;
    size_t gathered = 1, total = huddle->size * bytes;
    int levels = 0;
    memmove(subtree, mine, bytes);
    for (; has_child(huddle, levels); levels++) {
        size_t count = MIN(gathered, huddle->size - huddle->index - gathered);
        if (receive(huddle, huddle->children[levels], subtree + gathered * bytes, count * bytes) <
            0)
            return -1;
        gathered += count;
    }
    if (huddle->index > 0 &&
        (descriptor_write(huddle->parent, subtree, gathered * bytes, huddle->deadline) < 0 ||
         receive(huddle, huddle->parent, all, total) < 0))
        return -1;
    while (levels-- > 0)
        if (descriptor_write(huddle->children[levels], all, total, huddle->deadline) < 0)
            return -1;
    return 0;
}
