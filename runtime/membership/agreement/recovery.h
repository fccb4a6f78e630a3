/* The rounds of a shrink, as a state machine on top of an agreement. Each round has a task, after
 * which the rank votes. If a member went out meanwhile, the others start over without it. */
#ifndef RUNTIME_MEMBERSHIP_AGREEMENT_RECOVERY_H
#define RUNTIME_MEMBERSHIP_AGREEMENT_RECOVERY_H

#include "runtime/membership/agreement/agreement.h"

#define RECOVERY_ATTEMPTS 3 /* that may fail without losing a member */

enum recovery_stage {
    RECOVERY_GATHER, /* nothing to do but come */
    RECOVERY_PROBE,  /* try the rails, and report those that are down */
    RECOVERY_BUILD,  /* make the members' new team, or report FACT_FAILED */
    /* Nothing to do. When this round ends, all have the outcome, so none needs another to stay. */
    RECOVERY_CLOSE,
    RECOVERY_DONE,
};

struct recovery {
    struct agreement *agreement;
    enum recovery_stage stage;
    bool *members; /* by rank */
    int size;
    bool committed; /* to the team of the last RECOVERY_BUILD */
    int failures;   /* of builds that lost no member */
    int failed_rank;
    uint32_t round;
    size_t settled; /* the facts that `members` follows from */
};

/* Enters the agreement. Returns -1 without memory. Free `members` in any case. */
int recovery_init(struct recovery *recovery, struct agreement *agreement);

/* Whether the task can be given up, since the round is sure to discard it. */
bool recovery_task_is_futile(const struct recovery *recovery);

/* Adds a fact of this round. */
void recovery_report(struct recovery *recovery, enum fact_kind kind, int other, uint16_t rails);

/* Returns whether the next stage has begun. Advance the agreement afterwards. */
bool recovery_advance(struct recovery *recovery);

#endif
