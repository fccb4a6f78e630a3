#ifndef RUNTIME_API_API_H
#define RUNTIME_API_API_H

#include "runtime/group/group.h"

/* What ct_last_error() returns. */
extern _Thread_local struct error api_error;

#define api_refuse(...) (error_format(&api_error, __VA_ARGS__), CT_ERROR_ARGUMENT)

/* Checks a call whose count tables, if it has any, are complete. */
ct_status api_validate(const ct_group *group, const struct call *call);

#endif
