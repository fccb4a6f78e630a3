/* A one-rank MPI of a make that the adapter does not know. With -DSERIAL, a stub without the
 * profiling interface, such as sequential solvers ship. */
#include <stdio.h>

int MPI_Alltoallv(const void *in, const int *in_counts, const int *in_offsets, int in_type,
                  void *out, const int *out_counts, const int *out_offsets, int out_type, int comm)
{
    (void)in, (void)out;
    printf("alltoallv %d %d %d %d %d %d %d\n", *in_counts, *in_offsets, in_type, *out_counts,
           *out_offsets, out_type, comm);
    return fflush(stdout);
}

int MPI_Barrier(int comm)
{
    return comm + 1;
}

int MPI_Finalize(void)
{
    return 0;
}

int MPI_Comm_size(int comm, int *size)
{
    (void)comm;
    *size = 1;
    return 0;
}

#ifndef SERIAL
int PMPI_Comm_rank(int comm, int *rank)
{
    (void)comm;
    *rank = 0;
    return 0;
}

int PMPI_Get_library_version(char *text, int *length)
{
    *length = sprintf(text, "Stranger MPI 4.0");
    return 0;
}
#endif
