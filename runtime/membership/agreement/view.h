/* What a rank knows of its team's faults: a set of facts that only grows. */
#ifndef RUNTIME_MEMBERSHIP_AGREEMENT_VIEW_H
#define RUNTIME_MEMBERSHIP_AGREEMENT_VIEW_H

#include <stdbool.h>

#include "topo/base/id_table.h"

enum fact_kind {
    /* These put `rank` out. */
    FACT_GONE, /* its process has ended, or it has left the team */
    FACT_SILENT,
    FACT_LATE,
    FACT_UNREACHABLE, /* its host has no rail to some that stay */
    /* These are about one round. */
    FACT_FAILED,     /* `rank` could not do its part */
    FACT_UNANSWERED, /* `rank` had no answer from `other` on `rails` */
    FACT_SEVERED,    /* `rank` has lost its last rail to `other` */
    FACT_KIND_COUNT,
};

struct fact {
    uint32_t kind;
    int32_t rank, other;
    uint16_t rails, round;
};

static inline bool fact_evicts(const struct fact *fact)
{
    return fact->kind <= FACT_UNREACHABLE;
}

struct view {
    struct fact *facts; /* in the order in which this rank learnt them */
    size_t count, capacity;
    uint64_t digest; /* the same in any order */
    uint8_t *out;    /* by rank: a bit for each kind of fact that evicts it */
    struct id_table others;
};

/* Returns -1 without memory. Release it in any case. */
int view_init(struct view *view, int size);
void view_release(struct view *view);

/* Returns 1 if the fact is new, 0 if not, and -1 without memory. */
int view_add(struct view *view, struct fact fact);

#endif
