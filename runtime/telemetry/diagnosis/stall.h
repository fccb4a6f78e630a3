/* Finds who a job that has stopped is waiting for. */
#ifndef RUNTIME_TELEMETRY_DIAGNOSIS_STALL_H
#define RUNTIME_TELEMETRY_DIAGNOSIS_STALL_H

#include "runtime/telemetry/model/report.h"
#include "topo/base/phrase.h"

#define STALL_SECONDS 5
#define STALL_CULPRITS 16

enum stall_kind {
    STALL_NONE,
    STALL_ABSENT,   /* they never arrived */
    STALL_SILENT,   /* they have stopped reporting */
    STALL_MISMATCH, /* their call differs */
    STALL_STUCK,    /* they are inside, and do not move */
    STALL_UNKNOWN,  /* nobody can be singled out */
};

/* Points into the report. */
struct stall {
    enum stall_kind kind;
    double seconds;
    size_t waiting;              /* ranks */
    const struct record *waiter; /* one of them */
    const struct membership *at; /* and where it waits */
    size_t culprit_count;        /* only the first are listed */
    const struct record *culprits[STALL_CULPRITS];
    const struct membership *culprit_at; /* the first one's other call, in a mismatch */
    bool is_one_of;                      /* only one of the culprits need be at fault */
};

/* Returns 0, or -1 without memory. */
int stall_find(struct stall *stall, const struct report *report);

const char *stall_kind_name(enum stall_kind kind);
struct phrase stall_describe(const struct stall *stall);

#endif
