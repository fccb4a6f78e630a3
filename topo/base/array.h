#ifndef TOPO_BASE_ARRAY_H
#define TOPO_BASE_ARRAY_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Makes room for `needed` items in the heap array `*items`. New room is zeroed. Returns 0, or -1
 * with the array unchanged. */
#define ARRAY_RESERVE(items, capacity, needed)                                                     \
    array_reserve(items, capacity, needed, sizeof **(items))

static inline int array_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return 0;
    size_t larger = MAX(needed, MAX(8, *capacity * 2));
    char *array;
    memcpy(&array, items, sizeof array);
    /* Fresh pages are zero already, and calloc() leaves them untouched. */
    bool fresh = !array;
    array = fresh ? calloc(larger, item_size) : reallocarray(array, larger, item_size);
    if (!array)
        return -1;
    if (!fresh)
        memset(array + *capacity * item_size, 0, (larger - *capacity) * item_size);
    memcpy(items, &array, sizeof array);
    *capacity = larger;
    return 0;
}

#endif
