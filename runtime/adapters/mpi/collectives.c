/* The collectives that the adapter exports: blocking, non-blocking and persistent, each with int
 * counts and with large ones. */
#include "runtime/adapters/mpi/entry.h"
#include "runtime/adapters/mpi/narrow.h"
#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/options.h"
#include "runtime/adapters/mpi/serve/serve.h"
#include "topo/base/error.h"

#define PROTOTYPE(kind, name, other_name, ...)                                                     \
    [MPI_CALL_##kind] = {{"MPI_" #name, "MPI_" #other_name, "MPI_" #name "_init"}, __VA_ARGS__},
const struct prototype prototypes[MPI_CALL_KINDS] = {MPI_COLLECTIVES(PROTOTYPE)};

static struct mpi_side read_side(const struct side_places *at, bool wide,
                                 const uintptr_t *arguments)
{
    return (struct mpi_side){(const void *)arguments[at->buffer],
                             wide ? (int64_t)arguments[at->count] : (int)arguments[at->count],
                             arguments[at->type], (const void *)arguments[at->counts],
                             (const void *)arguments[at->offsets]};
}

int entry_is_missing(const char *name)
{
    say("%s was called, but no MPI library that has it is loaded", name);
    return mpi.object ? mpi.is.error_other : MPI_ERR_COUNT;
}

int entry_collective(const struct route *route, enum mpi_collective kind, enum mpi_form form,
                     bool wide, const uintptr_t *arguments)
{
    const struct prototype *at = &prototypes[kind];
    const struct mpi_call call = {kind,
                                  form,
                                  wide,
                                  (int)arguments[at->root],
                                  arguments[at->comm],
                                  arguments[at->op],
                                  read_side(&at->send, wide, arguments),
                                  read_side(&at->receive, wide, arguments),
                                  route->function,
                                  arguments};
    if (route->end == ROUTE_KNOWN_MPI && !mpi_options.off)
        return serve_call(&call);
    if (route->end == ROUTE_NOWHERE)
        return narrow_call(&call, route->start);
    if (route->end == ROUTE_UNKNOWN_MPI && !mpi_options.off)
        library_name_unknown();
    if (route->end != ROUTE_PROFILER)
        stats_count(&call, mpi_options.off ? PASS_OFF : PASS_UNKNOWN_MPI);
    return call_forward(&call);
}

/* clang-format off */
#define LIST_1(type) type a
#define LIST_5(type) LIST_1(type), type b, type c, type d, type e
#define LIST_6(type) LIST_5(type), type f
#define LIST_7(type) LIST_6(type), type g
#define LIST_8(type) LIST_7(type), type h
#define LIST_9(type) LIST_8(type), type i

#define FORM(name, kind, form, wide, parameters, ...)                                              \
    EXPORT(name, entry_collective, parameters,                                                     \
           (MPI_CALL_##kind, form, wide, (uintptr_t[MOST_ARGUMENTS + 1]){0, __VA_ARGS__}))

#define FORMS(kind, name, other_name, count, suffix, wide)                                         \
    FORM(name##suffix, kind, BLOCKING, wide, (LIST_##count(uintptr_t)), LIST_##count())            \
    FORM(other_name##suffix, kind, NON_BLOCKING, wide,                                             \
         (LIST_##count(uintptr_t), uintptr_t request), LIST_##count(), request)                    \
    FORM(name##_init##suffix, kind, PERSISTENT, wide,                                              \
         (LIST_##count(uintptr_t), uintptr_t hints, uintptr_t request),                            \
         LIST_##count(), hints, request)

#define WITH_INTS(kind, name, other_name, count, ...) FORMS(kind, name, other_name, count, , false)
#define WITH_LARGE_COUNTS(kind, name, other_name, count, ...)                                      \
    FORMS(kind, name, other_name, count, _c, true)

MPI_COLLECTIVES(WITH_INTS)
MPI_SERVED_COLLECTIVES(WITH_LARGE_COUNTS)
MPI_COUNTED_COLLECTIVES(WITH_LARGE_COUNTS)
/* clang-format on */
