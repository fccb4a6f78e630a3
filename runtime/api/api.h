#ifndef RUNTIME_API_API_H
#define RUNTIME_API_API_H

#include "runtime/core/team.h"

/* What ct_last_error() returns. */
extern _Thread_local struct error api_error;

#define api_refuse(...) (error_format(&api_error, __VA_ARGS__), CT_ERROR_ARGUMENT)

/* Around a call. Its effect may show on another thread, which then destroys the group, before it
 * has returned. */
static inline void api_enter(ct_group *group)
{
    atomic_fetch_add_explicit(&group->callers, 1, memory_order_relaxed);
}

static inline ct_status api_leave(ct_group *group, ct_status status)
{
    atomic_fetch_sub_explicit(&group->callers, 1, memory_order_release);
    return status;
}

/* Checks a call whose count tables, if it has any, are complete. `room` is the spare room of
 * the request that holds those. */
ct_status api_validate(const ct_group *group, const struct call *call, void *room);

/* Any operation, also those that only the MPI adapter makes. */
ct_status api_submit(ct_group *group, struct call *call, const ct_options *options);

#endif
