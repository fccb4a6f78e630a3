/* A hash table from strings or 64-bit numbers to indexes. */
#ifndef TOPO_BASE_TABLE_H
#define TOPO_BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* Start from {0}, and use one kind of key. */
struct table {
    struct table_slot *slots;
    size_t capacity, count;
};

/* The index stored under a key, or -1. Names are compared exactly. */
int table_find_name(const struct table *table, const char *name);
int table_find_number(const struct table *table, uint64_t number);

/* A key that is there gets the new index. A name must outlive the table. These return 0, or -1
 * without memory. */
int table_add_name(struct table *table, const char *name, int index);
int table_add_number(struct table *table, uint64_t number, int index);

void table_clear(struct table *table);

/* FNV-1a. It tells accidents apart, and is no defence against anyone. */
uint64_t table_hash(const char *name);

#endif
