#include "runtime/telemetry/model/links.h"

#include "topo/base/array.h"

#define LINKS_LISTED 32

void links_add(struct links *links, const struct link *link)
{
    for (size_t i = 0; i < links->count; i++) {
        struct link *known = &links->items[i];
        if (known->rail == link->rail && strcmp(known->peer_host, link->peer_host) == 0) {
            link_absorb(known, link);
            return;
        }
    }
    if (ARRAY_RESERVE(&links->items, &links->capacity, links->count + 1) == 0)
        links->items[links->count++] = *link;
}

static int most_telling_first(const void *left, const void *right)
{
    const struct link *a = left, *b = right;
    return a->lost != b->lost ? b->lost - a->lost : (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

void links_move_to_record(struct links *links, struct record *record)
{
    size_t all = links->count;
    if (all > LINKS_LISTED) {
        qsort(links->items, all, sizeof *links->items, most_telling_first);
        links->count = LINKS_LISTED;
    }
    for (size_t i = LINKS_LISTED; i < all; i++) {
        struct link other = links->items[i];
        other.peer_host[0] = '\0';
        links_add(links, &other);
    }
    record->links = links->items;
    record->link_count = links->count;
    *links = (struct links){0};
}
