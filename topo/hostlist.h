/* Slurm's host lists, such as "login,gpu[01-16,20]-ib". */
#ifndef TOPO_HOSTLIST_H
#define TOPO_HOSTLIST_H

#include <stddef.h>

#include "topo/base/error.h"

#define HOSTLIST_MAX_HOSTS 1048576
#define HOST_NAME_SIZE 256

/* Start from {0}. */
struct hostlist {
    int count;
    char **names;
    size_t capacity;
};

/* Appends the names in `text`, in its order, repeats included. Commas and white space part them. */
int hostlist_parse(struct hostlist *list, const char *text, struct error *error);
int hostlist_add(struct hostlist *list, const char *name, struct error *error);
void hostlist_clear(struct hostlist *list);

/* Folds names into ranges, keeping their order. The caller frees it. NULL without memory. */
char *hostlist_format(const char *const names[], int count);

/* In lower case, and without a domain. */
void host_short_name(char to[HOST_NAME_SIZE], const char *name);

/* Natural order, as Slurm sorts nodes: n2 comes before n10. */
int host_name_compare(const char *a, const char *b);
/* The same for qsort(), on an array of pointers to names. */
int host_names_compare(const void *left, const void *right);

#endif
