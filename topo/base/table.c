#include "topo/base/table.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "topo/base/digest.h"

struct table_slot {
    uint64_t key; /* the number, or the name's hash */
    const char *name;
    int index;
    bool used;
};

uint64_t table_hash(const char *name)
{
    return digest_add(DIGEST_START, name, strlen(name));
}

static struct table_slot *slot_for(const struct table *table, uint64_t key, const char *name)
{
    uint64_t mixed = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    for (size_t at = mixed >> 32;; at++) {
        struct table_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->used || (slot->key == key && (!name || strcmp(slot->name, name) == 0)))
            return slot;
    }
}

static int find(const struct table *table, uint64_t key, const char *name)
{
    const struct table_slot *slot = table->count ? slot_for(table, key, name) : NULL;
    return slot && slot->used ? slot->index : -1;
}

static int grow(struct table *table)
{
    struct table larger = {.capacity = table->capacity ? 2 * table->capacity : 64,
                           .count = table->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return -1;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].used)
            *slot_for(&larger, table->slots[i].key, table->slots[i].name) = table->slots[i];
    free(table->slots);
    *table = larger;
    return 0;
}

static int add(struct table *table, uint64_t key, const char *name, int index)
{
    if (3 * table->count >= 2 * table->capacity && grow(table) < 0)
        return -1;
    *slot_for(table, key, name) = (struct table_slot){key, name, index, true};
    table->count++;
    return 0;
}

int table_find_name(const struct table *table, const char *name)
{
    return find(table, table_hash(name), name);
}

int table_find_number(const struct table *table, uint64_t number)
{
    return find(table, number, NULL);
}

int table_add_name(struct table *table, const char *name, int index)
{
    return add(table, table_hash(name), name, index);
}

int table_add_number(struct table *table, uint64_t number, int index)
{
    return add(table, number, NULL, index);
}

void table_clear(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}
