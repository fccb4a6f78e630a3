#include "runtime/membership/agreement/allgather.h"

#include "topo/base/array.h"

static bool has_child(const struct oob_allgather *oob, int level)
{
    return level < (int)ARRAY_LENGTH(oob->children) && oob->index % (INT64_C(2) << level) == 0 &&
           oob->size - oob->index > 1 << level;
}

static void adopt_child(struct oob_allgather *oob, struct connection *call)
{
    for (int level = 0; call->tag.detail == SHRINK_ALLGATHER && has_child(oob, level); level++) {
        if (oob->members->peer_of[oob->ranks[oob->index + (1 << level)]] == call->peer &&
            oob->children[level] < 0) {
            oob->children[level] = call->fd;
            return;
        }
    }
    descriptor_close(&call->fd);
}

int oob_open(struct oob_allgather *oob)
{
    const struct members *members = oob->members;
    oob->parent = -1;
    memset(oob->children, -1, sizeof oob->children);
    if (oob->index > 0) {
        int parent = oob->ranks[oob->index & (oob->index - 1)];
        oob->parent = dial(members->peers, members->peer_of[parent], ROUTE_ANY,
                           (struct dial_tag){PURPOSE_SHRINK, SHRINK_ALLGATHER, members->id});
        if (oob->parent < 0)
            return -1;
    }
    for (int level = 0; has_child(oob, level); level++) {
        for (struct connection call; oob->children[level] < 0; adopt_child(oob, &call))
            if (inbox_await(oob->inbox, PURPOSE_SHRINK, members->id, oob->deadline, NULL, &call) <
                0)
                return -1;
    }
    return 0;
}

void oob_close(struct oob_allgather *oob)
{
    descriptor_close(&oob->parent);
    for (size_t level = 0; level < ARRAY_LENGTH(oob->children); level++)
        descriptor_close(&oob->children[level]);
}

static int receive(const struct oob_allgather *oob, int fd, void *data, size_t bytes)
{
    return descriptor_read(fd, data, bytes, oob->deadline);
}

int oob_allgather(void *context, const void *mine, void *all, size_t bytes)
{
    struct oob_allgather *oob = context;
    char *subtree = (char *)all + oob->index * bytes;
    size_t gathered = 1, total = oob->size * bytes;
    int levels = 0;
    memmove(subtree, mine, bytes);
    for (; has_child(oob, levels); levels++) {
        size_t count = MIN(gathered, oob->size - oob->index - gathered);
        if (receive(oob, oob->children[levels], subtree + gathered * bytes, count * bytes) < 0)
            return -1;
        gathered += count;
    }
    if (oob->index > 0 &&
        (descriptor_write(oob->parent, subtree, gathered * bytes, oob->deadline) < 0 ||
         receive(oob, oob->parent, all, total) < 0))
        return -1;
    while (levels-- > 0)
        if (descriptor_write(oob->children[levels], all, total, oob->deadline) < 0)
            return -1;
    return 0;
}
