#include "runtime/adapters/mpi/recording.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "runtime/adapters/mpi/entry.h"
#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/serve/loader.h"
#include "topo/base/recording.h"

_Atomic enum recording_state recording_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int (*remote_group)(mpi_handle, mpi_handle *);
static int (*translate_ranks)(mpi_handle, int, const int *, mpi_handle, int *);
static int keyval;
static void *persistent_sends; /* a tree of struct message */

/* ---- Waits ---- */

static int copy_nothing(mpi_handle comm, int key, void *state, void *old, void *new, int *copies)
{
    (void)comm, (void)key, (void)state, (void)old, (void)new;
    *copies = false;
    return MPI_SUCCESS;
}

static int free_ranks(mpi_handle comm, int key, void *ranks, void *state)
{
    (void)comm, (void)key, (void)state;
    free(ranks);
    return MPI_SUCCESS;
}

static enum recording_state decide(void)
{
    const char *report = getenv(REPORT_VARIABLE);
    int initialized = 0, finalized = 0, rank = -1;
    if (!report || !*report)
        return RECORDING_OFF;
    mpi.Initialized(&initialized);
    mpi.Finalized(&finalized);
    if (!initialized || finalized)
        return RECORDING_OFF;
    remote_group = dlsym(mpi.object, "PMPI_Comm_remote_group");
    translate_ranks = dlsym(mpi.object, "PMPI_Group_translate_ranks");
    bool works = remote_group && translate_ranks && !runtime_load() &&
                 mpi.Comm_rank(mpi.comm_world, &rank) == MPI_SUCCESS &&
                 mpi.Comm_create_keyval(copy_nothing, free_ranks, &keyval, NULL) == MPI_SUCCESS;
    return works && ct.record_start(rank) ? RECORDING_ON : RECORDING_OFF;
}

static void decide_once(void)
{
    /* The library may call us back. */
    recording_state = RECORDING_OFF;
    recording_state = decide();
}

static bool is_on(const struct route *route)
{
    return route->end == ROUTE_KNOWN_MPI &&
           atomic_load_explicit(&recording_state, memory_order_acquire) == RECORDING_ON;
}

bool recording_begin(const struct route *route)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (route->end == ROUTE_KNOWN_MPI && recording_state == RECORDING_UNDECIDED)
        pthread_once(&once, decide_once);
    if (!is_on(route))
        return false;
    ct.record_wait_begin();
    return true;
}

int recording_end(bool polls, int status)
{
    ct.record_wait_end(!polls);
    return status;
}

/* ---- Messages ---- */

struct message {
    mpi_handle request; /* if it is persistent */
    int peer;           /* in MPI_COMM_WORLD; negative if it is not */
    size_t bytes;
};

/* The world's rank of each rank that `comm` can send to. NULL on failure. */
static int *translate_all(mpi_handle comm)
{
    mpi_handle group = 0, world = 0;
    int is_inter = 0, size = 0;
    mpi.Comm_test_inter(comm, &is_inter);
    if ((is_inter ? remote_group : mpi.Comm_group)(comm, &group) != MPI_SUCCESS)
        return NULL;
    mpi.Group_size(group, &size);
    int *ranks = calloc(2 * (size_t)size, sizeof *ranks);
    for (int i = 0; ranks && i < size; i++)
        ranks[size + i] = i;
    if (ranks && mpi.Comm_group(mpi.comm_world, &world) == MPI_SUCCESS) {
        translate_ranks(group, size, ranks + size, world, ranks);
        mpi.Group_free(&world);
    }
    mpi.Group_free(&group);
    return ranks;
}

static int *kept_ranks(mpi_handle comm)
{
    int *ranks = NULL, found = false;
    return mpi.Comm_get_attr(comm, keyval, &ranks, &found) == MPI_SUCCESS && found ? ranks : NULL;
}

/* The library has accepted `rank`, so it is in range, or else MPI_PROC_NULL, which is negative. */
static int world_rank(mpi_handle comm, int rank)
{
    if (rank < 0 || comm == mpi.comm_world)
        return rank;
    int *ranks = kept_ranks(comm);
    if (!ranks) {
        pthread_mutex_lock(&lock);
        if (!(ranks = kept_ranks(comm)) && (ranks = translate_all(comm)))
            mpi.Comm_set_attr(comm, keyval, ranks);
        pthread_mutex_unlock(&lock);
    }
    return ranks ? ranks[rank] : -1;
}

static int compare_requests(const void *left, const void *right)
{
    const struct message *a = left, *b = right;
    return (a->request > b->request) - (a->request < b->request);
}

static void keep(struct message message)
{
    struct message *copy = malloc(sizeof *copy);
    if (!copy)
        return;
    *copy = message;
    pthread_mutex_lock(&lock);
    struct message **kept = tsearch(copy, &persistent_sends, compare_requests);
    if (kept)
        **kept = message;
    if (!kept || *kept != copy)
        free(copy);
    pthread_mutex_unlock(&lock);
}

void recording_note_start(const struct route *route, int count, const void *requests)
{
    if (!is_on(route) || !requests)
        return;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++) {
        struct message key = {.request = handle_at(requests, i)};
        struct message **kept = tfind(&key, &persistent_sends, compare_requests);
        if (kept)
            ct.record_send((*kept)->peer, (*kept)->bytes);
    }
    pthread_mutex_unlock(&lock);
}

void recording_note_free(const struct route *route, const void *request)
{
    if (!is_on(route) || !request)
        return;
    struct message key = {.request = handle_at(request, 0)};
    pthread_mutex_lock(&lock);
    struct message **kept = tfind(&key, &persistent_sends, compare_requests);
    struct message *message = kept ? *kept : NULL;
    tdelete(&key, &persistent_sends, compare_requests);
    pthread_mutex_unlock(&lock);
    free(message);
}

/* ---- The functions that are exported only for this ---- */

#define MOST 12 /* arguments */

/* Places count from 1, and 0 is for none. A send's count, type and peer are at 2, 3 and 4. */
struct places {
    int comm;    /* of a send */
    int request; /* of a persistent one */
    int counts[2];
    struct symbol *narrow; /* the same function with int counts, if this one's are large */
};

static void note_send(const struct places *at, const uintptr_t *a)
{
    int64_t count = at->narrow ? (int64_t)a[2] : (int)a[2], size = 0;
    struct message message = {.peer = world_rank(handle_clean(a[at->comm]), (int)a[4])};
    if (count > 0 && message.peer >= 0)
        mpi.Type_size_x(handle_clean(a[3]), &size);
    message.bytes = size > 0 ? count * size : 0;
    if (at->request) {
        message.request = handle_at((void *)a[at->request], 0);
        keep(message);
    } else {
        ct.record_send(message.peer, message.bytes);
    }
}

/* A program that looks for a large-count form finds ours, whether or not its library has one. */
static inline int forward(const struct route *route, const char *name, const struct places *at,
                          const uintptr_t *a)
{
    typedef int function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                         uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    bool records = false;
    if (!route->function && at->narrow) {
        if (a[at->counts[0]] > INT_MAX || a[at->counts[1]] > INT_MAX)
            return MPI_ERR_COUNT;
        route = route_find(at->narrow, route->start);
        /* The entry saw a route to nowhere, and so began no wait. */
        records = recording_may_be_on() && recording_begin(route);
    }
    if (!route->function)
        return entry_is_missing(name);
    int status = ((function *)route->function)(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                               a[10], a[11], a[12]);
    if (at->comm && status == MPI_SUCCESS && is_on(route))
        note_send(at, a);
    return records ? recording_end(false, status) : status;
}

/* clang-format off */
#define LIST_1(type) type a
#define LIST_2(type) LIST_1(type), type b
#define LIST_3(type) LIST_2(type), type c
#define LIST_4(type) LIST_3(type), type d
#define LIST_5(type) LIST_4(type), type e
#define LIST_6(type) LIST_5(type), type f
#define LIST_7(type) LIST_6(type), type g
#define LIST_9(type) LIST_7(type), type h, type i
#define LIST_10(type) LIST_9(type), type j
#define LIST_12(type) LIST_10(type), type k, type l

#define FUNCTION(name, count, ...)                                                                 \
    static const struct places name##_places = {__VA_ARGS__};                                      \
    EXPORT(name, forward, (LIST_##count(uintptr_t)),                                               \
           ("MPI_" #name, &name##_places, (uintptr_t[MOST + 1]){0, LIST_##count()}))
#define WAITS(name, count) FUNCTION(name, count, .comm = 0)
#define BOTH_FORMS(function, count, ...)                                                           \
    static struct symbol function##_narrow = {.name = "PMPI_" #function};                          \
    FUNCTION(function, count, __VA_ARGS__)                                                         \
    FUNCTION(function##_c, count, __VA_ARGS__, .narrow = &function##_narrow)
#define SENDS(name, other_name)                                                                    \
    BOTH_FORMS(name, 6, .comm = 6, .counts = {2})                                                  \
    BOTH_FORMS(other_name, 7, .comm = 6, .counts = {2})                                            \
    BOTH_FORMS(name##_init, 7, .comm = 6, .request = 7, .counts = {2})

SENDS(Send, Isend)
SENDS(Ssend, Issend)
SENDS(Rsend, Irsend)
SENDS(Bsend, Ibsend)
BOTH_FORMS(Sendrecv, 12, .comm = 11, .counts = {2, 7})
BOTH_FORMS(Sendrecv_replace, 9, .comm = 8, .counts = {2})
BOTH_FORMS(Recv, 7, .counts = {2})
BOTH_FORMS(Mrecv, 5, .counts = {2})
WAITS(Probe, 4)
WAITS(Mprobe, 5)
WAITS(Iprobe, 5)
WAITS(Improbe, 6)

WAITS(Comm_create_group, 4)
WAITS(Intercomm_create, 6)
WAITS(Intercomm_merge, 3)
WAITS(Dist_graph_create, 9)
WAITS(Dist_graph_create_adjacent, 10)

WAITS(Win_create, 6)
WAITS(Win_allocate, 6)
WAITS(Win_free, 1)
WAITS(Win_fence, 2)
WAITS(Win_start, 3)
WAITS(Win_complete, 1)
WAITS(Win_wait, 1)
WAITS(Win_test, 2)
WAITS(Win_lock, 4)
WAITS(Win_unlock, 2)
WAITS(Win_unlock_all, 1)
WAITS(Win_flush, 2)
WAITS(Win_flush_all, 1)

WAITS(File_open, 5)
WAITS(File_close, 1)
WAITS(File_set_view, 6)
WAITS(File_sync, 1)
WAITS(File_read_all, 5)
WAITS(File_write_all, 5)
WAITS(File_read_at_all, 6)
WAITS(File_write_at_all, 6)
/* clang-format on */
