#include "runtime/adapters/mpi/serve/communicator.h"

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/adapters/mpi/native/datatype.h"
#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/native/local.h"
#include "runtime/adapters/mpi/options.h"
#include "runtime/adapters/mpi/serve/model.h"
#include "topo/base/array.h"

/* A team costs about as much to make as a few communicators. So the first that a program makes get
 * theirs at once, where non-blocking calls may need it. Beyond many, each must first be used. */
#define EARLY_OFFSPRING 16
#define MANY_OFFSPRING 64
#define CALLS_TO_SKIP 32
#define WORTHWHILE_BYTES ((size_t)256 << 10)

struct release {
    mpi_handle handle;
    const struct release *outer;
};

static atomic_bool started, closed;
static int key;
static struct communicator world;

/* The library reuses handles, so each release makes every thread forget its last look-up. */
static atomic_ulong releases;
static PER_THREAD struct {
    mpi_handle handle;
    struct communicator *comm;
    unsigned long releases;
} last;
static PER_THREAD const struct release *releasing;

static int copy_nothing(mpi_handle handle, int keyval, void *extra, void *value, void *copy,
                        int *copied)
{
    (void)handle, (void)keyval, (void)extra, (void)value, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}

static int delete_state(mpi_handle handle, int keyval, void *value, void *extra)
{
    (void)handle, (void)keyval, (void)extra;
    struct communicator *comm = value;
    releases++;
    if (comm->team)
        comm->team->comm = mpi.comm_self;
    team_release(comm->team);
    free(comm);
    return MPI_SUCCESS;
}

static void describe(struct communicator *comm, mpi_handle handle)
{
    int inter = 0;
    *comm = (struct communicator){.handle = handle, .verdict = SERVE};
    mpi.Comm_test_inter(handle, &inter);
    mpi.Comm_rank(handle, &comm->rank);
    mpi.Comm_size(handle, &comm->size);
    if (inter || comm->size == 1)
        comm->verdict = inter ? PASS_INTER : PASS_SINGLE;
}

static bool start(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int initialized = 0, finalized = 0;
    mpi.Initialized(&initialized);
    mpi.Finalized(&finalized);
    pthread_mutex_lock(&lock);
    if (!started && !closed && initialized && !finalized &&
        mpi.Comm_create_keyval(copy_nothing, delete_state, &key, NULL) == MPI_SUCCESS) {
        datatypes_init();
        describe(&world, mpi.comm_world);
        started = true;
    }
    pthread_mutex_unlock(&lock);
    return started;
}

static enum verdict attach_state(mpi_handle handle, struct communicator **found)
{
    struct communicator *comm = malloc(sizeof *comm);
    if (!comm)
        return PASS_NO_MEMORY;
    describe(comm, handle);
    if (mpi.Comm_set_attr(handle, key, comm) != MPI_SUCCESS) {
        free(comm);
        return PASS_NO_MEMORY;
    }
    *found = comm;
    return SERVE;
}

static enum verdict find_other(mpi_handle handle, struct communicator **found)
{
    if (!handle || handle == mpi.comm_null)
        return PASS_INVALID;
    if (handle == mpi.comm_self)
        return PASS_SINGLE;
    for (const struct release *release = releasing; release; release = release->outer) {
        if (release->handle == handle)
            return PASS_BEING_FREED;
    }
    unsigned long now = releases;
    if (last.handle != handle || last.releases != now) {
        int present = 0;
        if (mpi.Comm_get_attr(handle, key, found, &present) != MPI_SUCCESS)
            return PASS_INVALID;
        if (!present && attach_state(handle, found) != SERVE)
            return PASS_NO_MEMORY;
        last.handle = handle;
        last.comm = *found;
        last.releases = now;
    }
    *found = last.comm;
    return SERVE;
}

enum verdict communicator_find(mpi_handle handle, struct communicator **found)
{
    if (!started && !start())
        return PASS_NO_WORLD;
    *found = &world;
    enum verdict verdict = handle == mpi.comm_world ? SERVE : find_other(handle, found);
    return verdict == SERVE ? (*found)->verdict : verdict;
}

enum verdict communicator_engage(struct communicator *comm, size_t bytes)
{
    if (comm->team)
        return SERVE;
    if (bytes < WORTHWHILE_BYTES && !mpi_options.eager && comm->calls_to_skip-- > 0)
        return PASS_LITTLE_USED;
    return comm->verdict = team_create(comm->handle, comm->rank, comm->size, &comm->team);
}

void communicator_note_child(mpi_handle parent_handle, mpi_handle child_handle)
{
    struct communicator *parent, *child;
    if (local_is_serving || communicator_find(parent_handle, &parent) != SERVE)
        return;
    parent->offspring += parent->offspring <= MANY_OFFSPRING;
    bool early = parent->offspring <= EARLY_OFFSPRING;
    /* With that, its descendants share its connections. */
    if (early && communicator_engage(parent, 0) != SERVE)
        return;
    if (communicator_find(child_handle, &child) != SERVE)
        return;
    child->offspring = MIN(2 * parent->offspring, MAX(parent->offspring, EARLY_OFFSPRING));
    child->calls_to_skip = parent->offspring > MANY_OFFSPRING ? CALLS_TO_SKIP : 0;
    if (early && model_may_serve_in_background(parent->team))
        communicator_engage(child, 0);
}

int communicator_release(int (*release)(void *), void *pointer)
{
    struct release mark = {.outer = releasing};
    if (pointer)
        mark.handle = handle_at(pointer, 0);
    releasing = &mark;
    int status = release(pointer);
    releasing = mark.outer;
    return status;
}

void communicators_close(void)
{
    closed = true;
    started = false;
    teams_close();
}
