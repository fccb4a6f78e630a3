/* The exported functions that start, complete and free requests. The library sees the runtime's as
 * inactive ones, so it does the rest of each call, and fills in their statuses. */
#include <sched.h>
#include <string.h>

#include "runtime/adapters/mpi/entry.h"
#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/native/status.h"
#include "runtime/adapters/mpi/serve/pending.h"

/* The arguments of any call that completes requests. Those that it lacks are NULL. */
struct completion {
    int count;
    void *requests;
    int *flag;
    int *found; /* one index, or a number of them */
    int *indexes;
    void *statuses;
    bool retires; /* if not, the requests stay as they are */
};

static void *request_at(const struct completion *call, int index)
{
    return (char *)call->requests + index * handle_size();
}

static void *status_at(const struct completion *call, int index)
{
    return call->statuses == mpi.is.status_ignore
               ? call->statuses
               : (char *)call->statuses + index * mpi.is.status_size;
}

static void set_error(const struct completion *call, int index, int code)
{
    if (call->statuses != mpi.is.status_ignore)
        memcpy((char *)status_at(call, index) + mpi.is.status_error, &code, sizeof code);
}

static struct pending *active_at(const struct completion *call, int index)
{
    struct pending *pending = pending_find(handle_at(call->requests, index));
    return pending && pending_is_active(pending) ? pending : NULL;
}

static void *next_or_own(const struct route *route, bool retires, void *own)
{
    return route->function || retires || !mpi.object ? route->function : own;
}

static inline bool may_be_ours(const struct route *route)
{
    return atomic_load_explicit(&pending_count, memory_order_relaxed) &&
           route->end != ROUTE_PROFILER && route->end != ROUTE_UNKNOWN_MPI;
}

static inline bool concerns_us(const struct route *route, const struct completion *call)
{
    for (int i = 0; may_be_ours(route) && call->requests && i < call->count; i++)
        if (active_at(call, i))
            return true;
    return false;
}

/* Gives a finished request's status, and returns its outcome. */
static int report(const struct completion *call, int index, void *status)
{
    int flag;
    mpi.Request_get_status(handle_at(call->requests, index), &flag, status);
    return call->retires ? pending_retire(active_at(call, index), request_at(call, index))
                         : MPI_SUCCESS;
}

/* Each status gets its error field only if any request has failed. */
static int note_outcome(const struct completion *call, int index, int count, int outcome,
                        int so_far)
{
    if (outcome == MPI_SUCCESS && so_far != mpi.is.error_in_status)
        return so_far;
    for (int i = 0; so_far == MPI_SUCCESS && i < count; i++)
        set_error(call, i, MPI_SUCCESS);
    set_error(call, index, outcome);
    return mpi.is.error_in_status;
}

/* ---- All of them ---- */

static bool finish_all(const struct completion *call, bool waits)
{
    bool all = true;
    for (int i = 0; i < call->count; i++) {
        struct pending *pending = active_at(call, i);
        all &= !pending || pending_finish(pending, waits);
    }
    if (!all)
        local_progress(0);
    return all;
}

/* After the library's call has returned `status`. */
static int retire_all(const struct completion *call, int status)
{
    for (int i = 0; i < call->count && (!call->flag || *call->flag); i++)
        if (active_at(call, i))
            status = note_outcome(call, i, call->count,
                                  pending_retire(active_at(call, i), request_at(call, i)), status);
    return status;
}

static int wait_all(const struct route *route, int count, void *requests, void *statuses)
{
    int (*next)(int, void *, void *) = route->function;
    const struct completion call = {count, requests, .statuses = statuses, .retires = true};
    if (!concerns_us(route, &call))
        return next ? next(count, requests, statuses) : entry_is_missing("MPI_Waitall");
    finish_all(&call, true);
    return retire_all(&call, next(count, requests, statuses));
}

/* `retires` is false for MPI_Request_get_status_all, and likewise below. */
static int test_all(const struct route *route, bool retires, int count, void *requests, int *flag,
                    void *statuses)
{
    int (*next)(int, void *, int *, void *) = next_or_own(route, retires, status_get_all);
    const struct completion call = {count, requests, flag, .statuses = statuses,
                                    .retires = retires};
    if (!next)
        return entry_is_missing(retires ? "MPI_Testall" : "MPI_Request_get_status_all");
    if (!concerns_us(route, &call))
        return next(count, requests, flag, statuses);
    if (!(*flag = finish_all(&call, false)))
        return MPI_SUCCESS;
    int status = next(count, requests, flag, statuses);
    return retires ? retire_all(&call, status) : status;
}

/* ---- One ---- */

static int complete_one(const struct completion *call)
{
    bool finished = finish_all(call, !call->flag);
    if (call->flag)
        *call->flag = finished;
    return finished ? report(call, 0, call->statuses) : MPI_SUCCESS;
}

static int wait_one(const struct route *route, void *request, void *status)
{
    int (*next)(void *, void *) = route->function;
    const struct completion call = {1, request, .statuses = status, .retires = true};
    if (concerns_us(route, &call))
        return complete_one(&call);
    return next ? next(request, status) : entry_is_missing("MPI_Wait");
}

static int test_one(const struct route *route, void *request, int *flag, void *status)
{
    int (*next)(void *, int *, void *) = route->function;
    const struct completion call = {1, request, flag, .statuses = status, .retires = true};
    if (concerns_us(route, &call))
        return complete_one(&call);
    return next ? next(request, flag, status) : entry_is_missing("MPI_Test");
}

static int get_status(const struct route *route, mpi_handle request, int *flag, void *status)
{
    int (*next)(mpi_handle, int *, void *) = route->function;
    const struct completion call = {1, &request, flag, .statuses = status};
    if (concerns_us(route, &call))
        return complete_one(&call);
    return next ? next(request, flag, status) : entry_is_missing("MPI_Request_get_status");
}

/* ---- Any, or some ---- */

static int poll_any(void *function, const struct completion *call)
{
    int (*next)(int, void *, int *, int *, void *) = function;
    for (int i = 0; i < call->count; i++) {
        struct pending *pending = active_at(call, i);
        if (pending && pending_finish(pending, false)) {
            *call->found = i;
            *call->flag = true;
            return report(call, i, call->statuses);
        }
    }
    int status = next(call->count, call->requests, call->found, call->flag, call->statuses);
    if (*call->flag && *call->found == MPI_UNDEFINED) {
        *call->flag = false;
        local_progress(0);
    }
    return status;
}

static int poll_some(void *function, const struct completion *call)
{
    int (*next)(int, void *, int *, int *, void *) = function;
    int status = next(call->count, call->requests, call->found, call->indexes, call->statuses);
    if (*call->found == MPI_UNDEFINED) {
        *call->found = 0;
        local_progress(0);
    }
    for (int i = 0; i < call->count; i++) {
        struct pending *pending = active_at(call, i);
        if (!pending || !pending_finish(pending, false))
            continue;
        int place = (*call->found)++;
        call->indexes[place] = i;
        status = note_outcome(call, place, place, report(call, i, status_at(call, place)), status);
    }
    return status;
}

static int test_any(const struct route *route, bool retires, int count, void *requests, int *index,
                    int *flag, void *status)
{
    int (*next)(int, void *, int *, int *, void *) = next_or_own(route, retires, status_get_any);
    const struct completion call = {count, requests,           flag,
                                    index, .statuses = status, .retires = retires};
    if (!next)
        return entry_is_missing(retires ? "MPI_Testany" : "MPI_Request_get_status_any");
    return concerns_us(route, &call) ? poll_any(next, &call)
                                     : next(count, requests, index, flag, status);
}

static int wait_any(const struct route *route, int count, void *requests, int *index, void *status)
{
    int (*next)(int, void *, int *, void *) = route->function, flag = false, result;
    const struct completion call = {count, requests,           &flag,
                                    index, .statuses = status, .retires = true};
    if (!concerns_us(route, &call))
        return next ? next(count, requests, index, status) : entry_is_missing("MPI_Waitany");
    while ((result = poll_any(mpi.Testany, &call)) == MPI_SUCCESS && !flag)
        sched_yield();
    return result;
}

enum manner {
    WAITS,
    TESTS,
    LOOKS
};

static int complete_some(const struct route *route, enum manner manner, int count, void *requests,
                         int *found, int *indexes, void *statuses)
{
    static const char *const names[] = {"MPI_Waitsome", "MPI_Testsome",
                                        "MPI_Request_get_status_some"};
    int (*next)(int, void *, int *, int *, void *) =
        next_or_own(route, manner != LOOKS, status_get_some),
                                                result;
    const struct completion call = {count,   requests, NULL,           found,
                                    indexes, statuses, manner != LOOKS};
    if (!next)
        return entry_is_missing(names[manner]);
    if (!concerns_us(route, &call))
        return next(count, requests, found, indexes, statuses);
    while ((result = poll_some(manner == WAITS ? mpi.Testsome : next, &call)) == MPI_SUCCESS &&
           manner == WAITS && *found == 0)
        sched_yield();
    return result;
}

/* ---- Starting and freeing ---- */

static struct pending *find(const struct route *route, const void *requests, int index)
{
    return may_be_ours(route) && requests ? pending_find(handle_at(requests, index)) : NULL;
}

static int start(const struct route *route, void *request)
{
    int (*next)(void *) = route->function;
    recording_note_start(route, 1, request);
    struct pending *pending = find(route, request, 0);
    return pending ? pending_start(pending) : next ? next(request) : entry_is_missing("MPI_Start");
}

static int start_all(const struct route *route, int count, char *requests)
{
    int (*next)(int, void *) = route->function, status = MPI_SUCCESS, first = 0;
    recording_note_start(route, count, requests);
    for (int i = 0; may_be_ours(route) && i < count && status == MPI_SUCCESS; i++) {
        struct pending *pending = find(route, requests, i);
        if (!pending)
            continue;
        if (i > first)
            status = next(i - first, requests + first * handle_size());
        if (status == MPI_SUCCESS)
            status = pending_start(pending);
        first = i + 1;
    }
    if (status != MPI_SUCCESS || (first > 0 && first == count))
        return status;
    return next ? next(count - first, requests + first * handle_size())
                : entry_is_missing("MPI_Startall");
}

static int free_request(const struct route *route, void *request)
{
    int (*next)(void *) = route->function;
    recording_note_free(route, request);
    struct pending *pending = find(route, request, 0);
    if (pending)
        pending_destroy(pending);
    return next ? next(request) : entry_is_missing("MPI_Request_free");
}

/* clang-format off */
#define ALL (int count, void *requests, int *flag, void *statuses)
#define ANY (int count, void *requests, int *index, int *flag, void *status)
#define SOME (int count, void *requests, int *found, int *indexes, void *statuses)

EXPORT(Wait, wait_one, (void *request, void *status), (request, status))
EXPORT(Test, test_one, (void *request, int *flag, void *status), (request, flag, status))
EXPORT(Request_get_status, get_status, (mpi_handle request, int *flag, void *status),
       (request, flag, status))
EXPORT(Waitall, wait_all, (int count, void *requests, void *statuses), (count, requests, statuses))
EXPORT(Testall, test_all, ALL, (true, count, requests, flag, statuses))
EXPORT(Request_get_status_all, test_all, ALL, (false, count, requests, flag, statuses))
EXPORT(Waitany, wait_any, (int count, void *requests, int *index, void *status),
       (count, requests, index, status))
EXPORT(Testany, test_any, ANY, (true, count, requests, index, flag, status))
EXPORT(Request_get_status_any, test_any, ANY, (false, count, requests, index, flag, status))
EXPORT(Waitsome, complete_some, SOME, (WAITS, count, requests, found, indexes, statuses))
EXPORT(Testsome, complete_some, SOME, (TESTS, count, requests, found, indexes, statuses))
EXPORT(Request_get_status_some, complete_some, SOME,
       (LOOKS, count, requests, found, indexes, statuses))
EXPORT(Start, start, (void *request), (request))
EXPORT(Startall, start_all, (int count, char *requests), (count, requests))
EXPORT(Request_free, free_request, (void *request), (request))
/* clang-format on */
