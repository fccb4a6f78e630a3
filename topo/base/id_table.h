/* A hash table of entries that live inside their owners. Start from {0}, and free `buckets`. */
#ifndef TOPO_BASE_ID_TABLE_H
#define TOPO_BASE_ID_TABLE_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

struct id_entry {
    uint64_t id; /* random, so it needs no mixing */
    int number;
    struct id_entry *next;
};

struct id_table {
    struct id_entry **buckets;
    size_t capacity, count;
};

static inline struct id_entry **id_bucket(const struct id_table *table, uint64_t id, int number)
{
    return &table->buckets[((id ^ id >> 32) + (unsigned)number) & (table->capacity - 1)];
}

static inline void *id_table_find(const struct id_table *table, uint64_t id, int number)
{
    struct id_entry *entry = table->count ? *id_bucket(table, id, number) : NULL;
    while (entry && (entry->id != id || entry->number != number))
        entry = entry->next;
    return entry;
}

static inline void id_table_link(struct id_table *table, struct id_entry *entry)
{
    struct id_entry **bucket = id_bucket(table, entry->id, entry->number);
    entry->next = *bucket;
    *bucket = entry;
    table->count++;
}

/* Returns -1 without memory. */
static inline int id_table_add(struct id_table *table, struct id_entry *entry)
{
    if (table->count == table->capacity) {
        struct id_table larger = {.capacity = table->capacity ? 2 * table->capacity : 16};
        if (!(larger.buckets = calloc(larger.capacity, sizeof *larger.buckets)))
            return -1;
        for (size_t i = 0; i < table->capacity; i++)
            for (struct id_entry *moved = table->buckets[i], *next; moved; moved = next) {
                next = moved->next;
                id_table_link(&larger, moved);
            }
        free(table->buckets);
        *table = larger;
    }
    id_table_link(table, entry);
    return 0;
}

/* For a table that is only a set. Returns -1 without memory. */
static inline int id_table_add_new(struct id_table *table, uint64_t id, int number)
{
    struct id_entry *entry = malloc(sizeof *entry);
    if (entry)
        *entry = (struct id_entry){id, number, NULL};
    if (entry && id_table_add(table, entry) == 0)
        return 0;
    free(entry);
    return -1;
}

/* For a table whose entries each begin an allocation. It frees `buckets` too. */
static inline void id_table_free_all(struct id_table *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        for (struct id_entry *entry; (entry = table->buckets[i]); free(entry))
            table->buckets[i] = entry->next;
    free(table->buckets);
}

static inline void id_table_remove(struct id_table *table, struct id_entry *entry)
{
    struct id_entry **link = id_bucket(table, entry->id, entry->number);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
}

/* The body may not add or remove entries. */
#define ID_TABLE_FOR_EACH(type, item, table)                                                       \
    for (size_t bucket_ = 0; bucket_ < (table)->capacity; bucket_++)                               \
        for (type *item = (type *)(table)->buckets[bucket_]; item; item = (type *)item->entry.next)

#endif
