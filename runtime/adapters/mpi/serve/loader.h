/* libcolltopo, loaded only once a program needs it. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_LOADER_H
#define RUNTIME_ADAPTERS_MPI_SERVE_LOADER_H

#include <colltopo.h>

#define RUNTIME_FUNCTIONS(X)                                                                       \
    X(group_create)                                                                                \
    X(group_split)                                                                                 \
    X(group_abort)                                                                                 \
    X(group_destroy)                                                                               \
    X(record_start)                                                                                \
    X(record_wait_begin)                                                                           \
    X(record_wait_end)                                                                             \
    X(record_send)                                                                                 \
    X(test)                                                                                        \
    X(wait)                                                                                        \
    X(last_error)

struct runtime_functions {
#define DECLARE(name) __typeof__(ct_##name) *name;
    RUNTIME_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern struct runtime_functions ct;

/* Fills `ct`. Returns NULL, or why it could not. */
const char *runtime_load(void);

#endif
