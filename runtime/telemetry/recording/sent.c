#include "runtime/telemetry/recording/sent.h"

#include "topo/base/array.h"

/* Peers are often a power of two apart, so their low bits would collide. */
static struct peer_bytes *slot_of(const struct sent_table *table, int peer)
{
    size_t at = (uint64_t)peer * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; at++) {
        struct peer_bytes *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->bytes || slot->peer == peer)
            return slot;
    }
}

static int grow(struct sent_table *table)
{
    struct sent_table larger = {table->count, MAX(16, 2 * table->capacity), NULL};
    if (!(larger.slots = calloc(larger.capacity, sizeof *larger.slots)))
        return -1;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].bytes)
            *slot_of(&larger, table->slots[i].peer) = table->slots[i];
    free(table->slots);
    *table = larger;
    return 0;
}

void sent_add(struct sent_table *table, int peer, uint64_t bytes)
{
    if (peer < 0 || !bytes)
        return;
    struct peer_bytes *slot = table->capacity ? slot_of(table, peer) : NULL;
    if (!slot || !slot->bytes) {
        if (2 * table->count >= table->capacity && grow(table) < 0)
            return;
        slot = slot_of(table, peer);
        table->count++;
    }
    *slot = (struct peer_bytes){
        peer, saturating_sum(slot->bytes, (int64_t)MIN(bytes, (uint64_t)MOST_COUNT))};
}

int sent_list(const struct sent_table *table, struct peer_bytes **list, size_t *count)
{
    *count = 0;
    if (!table->count)
        return 0;
    if (!(*list = calloc(table->count, sizeof **list)))
        return -1;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].bytes)
            (*list)[(*count)++] = table->slots[i];
    *count = peer_bytes_combine(*list, *count);
    return 0;
}
