#include "runtime/adapters/mpi/native/local.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "runtime/adapters/mpi/native/library.h"
#include "topo/base/clock.h"
#include "topo/base/error.h"

#define MAX_ERROR_TEXT 255 /* fits the smallest MPI_MAX_ERROR_STRING */
#define RUN_BYTES (INT64_C(1) << 30)
#define MAX_RUNS 4096

PER_THREAD bool local_is_serving;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static mpi_handle private_self;

static int do_nothing(void)
{
    return MPI_SUCCESS;
}

void local_progress(int64_t nanoseconds)
{
    /* Testing an incomplete request always makes progress. A probe does not when it finds a
     * message, nor in MPICH on a communicator of one rank. */
    mpi_handle request = 0;
    if (mpi.Grequest_start(do_nothing, do_nothing, do_nothing, NULL, &request) != MPI_SUCCESS)
        return;
    int64_t end = nanoseconds ? clock_now() + nanoseconds : 0;
    int complete;
    do
        mpi.Test(&request, &complete, mpi.is.status_ignore);
    while (end && clock_now() < end);
    mpi.Grequest_complete(request);
    mpi.Request_free(&request);
}

static int prepare_private_self(void)
{
    if (private_self)
        return MPI_SUCCESS;
    /* Split, because duplicating would run the program's attribute callbacks. */
    mpi_handle made = 0;
    int status = mpi.Comm_split(mpi.comm_self, 0, 0, &made);
    if (status != MPI_SUCCESS)
        return status;
    private_self = made;
    return mpi.Comm_set_errhandler(made, mpi.errors_return);
}

static int make_byte_run(size_t bytes, mpi_handle *type)
{
    static int lengths[MAX_RUNS];
    static int64_t offsets[MAX_RUNS];
    int runs = 0;
    for (int64_t done = 0; done < (int64_t)bytes; done += RUN_BYTES, runs++) {
        if (runs == MAX_RUNS)
            return MPI_ERR_COUNT;
        offsets[runs] = done;
        lengths[runs] = (int)(bytes - done < RUN_BYTES ? bytes - done : RUN_BYTES);
    }
    int status = mpi.Type_create_hindexed(runs, lengths, offsets, mpi.type_byte, type);
    return status == MPI_SUCCESS ? mpi.Type_commit(type) : status;
}

static int send_to_self(const struct mpi_side *from, const struct mpi_side *to)
{
    if (mpi.Sendrecv_c)
        return mpi.Sendrecv_c(from->buffer, from->count, from->type, 0, 0, (void *)to->buffer,
                              to->count, to->type, 0, 0, private_self, mpi.is.status_ignore);
    return mpi.Sendrecv(from->buffer, (int)from->count, from->type, 0, 0, (void *)to->buffer,
                        (int)to->count, to->type, 0, 0, private_self, mpi.is.status_ignore);
}

static int convert_by_message(enum direction direction, const struct mpi_side *typed, void *packed,
                              size_t bytes)
{
    struct mpi_side run = {.buffer = packed, .count = 1};
    pthread_mutex_lock(&lock);
    int status = prepare_private_self();
    if (status == MPI_SUCCESS)
        status = make_byte_run(bytes, &run.type);
    if (status == MPI_SUCCESS)
        status = direction == PACK ? send_to_self(typed, &run) : send_to_self(&run, typed);
    if (run.type)
        mpi.Type_free(&run.type);
    pthread_mutex_unlock(&lock);
    return status;
}

int local_convert(enum direction direction, const struct mpi_side *typed, bool on_gpu, void *packed,
                  size_t bytes, mpi_handle comm)
{
    /* MPI_Pack counts bytes in an int, and some libraries deny it MPI_BOTTOM or GPU memory. */
    if (bytes > INT_MAX || !typed->buffer || on_gpu) {
        int status = convert_by_message(direction, typed, packed, bytes);
        if (status != MPI_SUCCESS)
            mpi.Comm_call_errhandler(comm, status);
        return status;
    }
    int position = 0, count = (int)typed->count;
    if (direction == PACK)
        return mpi.Pack(typed->buffer, count, typed->type, packed, (int)bytes, &position, comm);
    return mpi.Unpack(packed, (int)bytes, &position, (void *)typed->buffer, count, typed->type,
                      comm);
}

int local_make_idle_request(void *request)
{
    return mpi.Recv_init(NULL, 0, mpi.type_byte, 0, 0, mpi.comm_self, request);
}

int local_raise(mpi_handle comm, const char *text)
{
    say("%s", text);
    char message[MAX_ERROR_TEXT];
    snprintf(message, sizeof message, "coll-topo: %s", text);
    /* In a class of its own, since MPICH 4.0 loses the text of a code in a predefined class. */
    int class, code;
    if (mpi.Add_error_class(&class) != MPI_SUCCESS ||
        mpi.Add_error_code(class, &code) != MPI_SUCCESS ||
        mpi.Add_error_string(code, message) != MPI_SUCCESS)
        code = mpi.is.error_other;
    mpi.Comm_call_errhandler(comm, code);
    return code;
}
