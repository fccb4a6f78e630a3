#include "runtime/adapters/mpi/serve/communicator.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/adapters/mpi/native/datatype.h"
#include "runtime/adapters/mpi/native/library.h"

/* Read on every call, so without the function call that the default model takes. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

struct release {
    mpi_handle handle;
    const struct release *outer;
};

static atomic_bool started;
static int key;
static struct communicator world;
static struct team *_Atomic world_team;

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
    if (!comm->borrows_team)
        team_destroy(comm->team);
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
    if (!started && initialized && !finalized &&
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

/* Without threads, a correct program makes its blocking collectives on communicators of the same
 * ranks in one order, so one group serves them all. */
static bool borrow_world_team(struct communicator *comm)
{
    struct team *team = world_team;
    if (!team || team->threaded || comm->size != world.size)
        return false;
    int likeness = 0;
    mpi.Comm_compare(comm->handle, mpi.comm_world, &likeness);
    comm->borrows_team = likeness == mpi.is.congruent;
    if (comm->borrows_team)
        comm->team = team;
    return comm->borrows_team;
}

enum verdict communicator_make_team(struct communicator *comm)
{
    if (borrow_world_team(comm))
        return SERVE;
    comm->verdict = team_create(comm->handle, comm->rank, comm->size, &comm->team);
    if (comm == &world)
        world_team = comm->team;
    return comm->verdict;
}

int communicator_release(int (*release)(void *), void *pointer)
{
    struct release mark = {.outer = releasing};
    if (pointer)
        memcpy(&mark.handle, pointer, mpi.abi == ABI_MPICH ? sizeof(int) : sizeof(void *));
    releasing = &mark;
    int status = release(pointer);
    releasing = mark.outer;
    return status;
}

void communicators_close(void)
{
    started = false;
    teams_destroy_all();
}
