#include "runtime/adapters/mpi/native/status.h"

#include <string.h>

#include "runtime/adapters/mpi/native/library.h"

enum state {
    INACTIVE,
    UNDER_WAY,
    COMPLETE
};

/* Only an inactive request has the empty status, whose source lies two fields before the error. */
static enum state look(const void *requests, int index, struct mpi_status *status)
{
    int flag = false, source;
    *status = (struct mpi_status){0};
    mpi.Request_get_status(handle_at(requests, index), &flag, status);
    memcpy(&source, (char *)status + mpi.is.status_error - 2 * sizeof source, sizeof source);
    return !flag ? UNDER_WAY : source == mpi.is.any_source ? INACTIVE : COMPLETE;
}

static void give(void *statuses, int index, const struct mpi_status *status)
{
    if (statuses != mpi.is.status_ignore)
        memcpy((char *)statuses + index * mpi.is.status_size, status, mpi.is.status_size);
}

int status_get_all(int count, void *requests, int *flag, void *statuses)
{
    struct mpi_status status;
    *flag = true;
    for (int i = 0; i < count && (*flag = look(requests, i, &status) != UNDER_WAY); i++)
        give(statuses, i, &status);
    return MPI_SUCCESS;
}

int status_get_any(int count, void *requests, int *index, int *flag, void *status)
{
    struct mpi_status own;
    *index = MPI_UNDEFINED;
    *flag = true;
    for (int i = 0; i < count && *index == MPI_UNDEFINED; i++) {
        enum state state = look(requests, i, &own);
        *flag = state == INACTIVE ? *flag : state == COMPLETE;
        *index = state == COMPLETE ? i : MPI_UNDEFINED;
        if (*flag)
            give(status, 0, &own);
    }
    return MPI_SUCCESS;
}

int status_get_some(int count, void *requests, int *found, int *indexes, void *statuses)
{
    struct mpi_status status;
    *found = MPI_UNDEFINED;
    for (int i = 0; i < count; i++) {
        enum state state = look(requests, i, &status);
        *found = state != INACTIVE && *found == MPI_UNDEFINED ? 0 : *found;
        if (state == COMPLETE) {
            give(statuses, *found, &status);
            indexes[(*found)++] = i;
        }
    }
    return MPI_SUCCESS;
}
