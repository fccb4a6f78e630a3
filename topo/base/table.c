#include "topo/base/table.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "topo/base/digest.h"

/* Look-ups in a large table wait for memory, so a slot is small. */
struct table_slot {
    union {
        uint64_t number;
        const char *name;
    };
    uint32_t hash; /* never 0 in a slot that is used */
    int index;
};

uint64_t table_hash(const char *name)
{
    return digest_add(DIGEST_START, name, strlen(name));
}

static uint32_t mix(uint64_t key)
{
    return (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32 | 1U << 31;
}

static struct table_slot name_key(const char *name, int index)
{
    return (struct table_slot){.name = name, .hash = mix(table_hash(name)), .index = index};
}

static struct table_slot number_key(uint64_t number, int index)
{
    return (struct table_slot){.number = number, .hash = mix(number), .index = index};
}

static struct table_slot *slot_for(const struct table *table, struct table_slot key, bool named)
{
    for (size_t at = key.hash;; at++) {
        struct table_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->hash || (slot->hash == key.hash &&
                            (named ? !strcmp(slot->name, key.name) : slot->number == key.number)))
            return slot;
    }
}

static int find(const struct table *table, struct table_slot key, bool named)
{
    const struct table_slot *slot = table->count ? slot_for(table, key, named) : NULL;
    return slot && slot->hash ? slot->index : -1;
}

static int grow(struct table *table, bool named)
{
    struct table larger = {.capacity = table->capacity ? 2 * table->capacity : 64,
                           .count = table->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return -1;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].hash)
            *slot_for(&larger, table->slots[i], named) = table->slots[i];
    free(table->slots);
    *table = larger;
    return 0;
}

static int add(struct table *table, struct table_slot key, bool named)
{
    if (3 * table->count >= 2 * table->capacity && grow(table, named) < 0)
        return -1;
    struct table_slot *slot = slot_for(table, key, named);
    table->count += !slot->hash;
    *slot = key;
    return 0;
}

int table_find_name(const struct table *table, const char *name)
{
    return find(table, name_key(name, 0), true);
}

int table_find_number(const struct table *table, uint64_t number)
{
    return find(table, number_key(number, 0), false);
}

int table_add_name(struct table *table, const char *name, int index)
{
    return add(table, name_key(name, index), true);
}

int table_add_number(struct table *table, uint64_t number, int index)
{
    return add(table, number_key(number, index), false);
}

void table_clear(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}
