/* Decides where ranks go. It probes nothing and prints nothing, and equal requests give equal
 * plans. */
#ifndef LAUNCHER_PLANNER_H
#define LAUNCHER_PLANNER_H

#include "launcher/plan.h"

/* Why there is no plan. The first two must fail the launch; after the last it may go on without us.
 */
enum plan_failure {
    PLAN_BAD_SHAPE = 1,
    PLAN_REFUSED, /* by policy, for want of topology */
    PLAN_BROKEN,
};

/* NULL on failure. `failure` may be NULL. */
struct plan *plan_create(const struct plan_request *request, enum plan_failure *failure,
                         struct error *error);

#endif
