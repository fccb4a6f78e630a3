/* What `coll-topo check` finds. */
#ifndef TOPO_CHECK_FINDINGS_H
#define TOPO_CHECK_FINDINGS_H

#include <stdbool.h>
#include <stddef.h>

#include "topo/base/error.h"

struct finding {
    const char *kind; /* a fixed word, for scripts */
    char *subject;    /* a host, host list, switch or GUID */
    char *text;       /* the fault, and after a semicolon the remedy */
};

/* Start from {0}. */
struct findings {
    struct finding *items;
    size_t count, capacity;
    bool incomplete; /* memory ran out */
};

/* A NULL `subject` is taken for a failed allocation. */
void findings_add(struct findings *findings, const char *kind, const char *subject,
                  const char *format, ...) PRINTF_LIKE(4, 5);
void findings_clear(struct findings *findings);

#endif
