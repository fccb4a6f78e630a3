/* Stands in for a CUDA-aware MPI, which Debian's is not: it goes between the adapter and the real
 * library, and moves the buffer of an allreduce in place through the host. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* The adapter takes the object that defines this for the library. */
int PMPI_Comm_rank(MPI_Comm comm, int *rank)
{
    return NEXT(PMPI_Comm_rank)(comm, rank);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!driver)
        return NEXT(PMPI_Allreduce)(in, out, count, type, op, comm);
    int (*download)(void *, void *, size_t) = dlsym(driver, "cuMemcpyDtoH_v2");
    int (*upload)(void *, void *, size_t) = dlsym(driver, "cuMemcpyHtoD_v2");
    size_t bytes = count * sizeof(float);
    void *copy = malloc(bytes);
    int failed = download(copy, out, bytes) ||
                 NEXT(PMPI_Allreduce)(in, copy, count, type, op, comm) || upload(out, copy, bytes);
    free(copy);
    return failed;
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return NEXT(PMPI_Bcast)(buffer, count, type, root, comm);
}

int MPI_Barrier(MPI_Comm comm)
{
    return NEXT(PMPI_Barrier)(comm);
}

int MPI_Finalize(void)
{
    return NEXT(PMPI_Finalize)();
}
