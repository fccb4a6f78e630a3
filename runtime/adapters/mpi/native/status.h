/* MPI_Request_get_status_all, _any and _some for a library older than MPI 4.1. The adapter must
 * define them, and programs such as mpi4py call whatever is defined. */
#ifndef RUNTIME_ADAPTERS_MPI_NATIVE_STATUS_H
#define RUNTIME_ADAPTERS_MPI_NATIVE_STATUS_H

int status_get_all(int count, void *requests, int *flag, void *statuses);
int status_get_any(int count, void *requests, int *index, int *flag, void *status);
int status_get_some(int count, void *requests, int *found, int *indexes, void *statuses);

#endif
