/* Stands in for a CUDA-aware MPI, which Debian's is not: it goes between the adapter and the real
 * library, and moves the buffer of an allreduce in place through the host. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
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

/* The adapter has a buffer copied by sending it to itself: floats on one side, a run on the other.
 */
int PMPI_Sendrecv_c(const void *in, MPI_Count in_count, MPI_Datatype in_type, int to, int send_tag,
                    void *out, MPI_Count out_count, MPI_Datatype out_type, int from,
                    int receive_tag, MPI_Comm comm, MPI_Status *status)
{
    (void)out_type, (void)to, (void)send_tag, (void)from, (void)receive_tag, (void)comm,
        (void)status;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    bool downloads = in_type == MPI_FLOAT;
    int (*copy)(void *, const void *, size_t) =
        dlsym(driver, downloads ? "cuMemcpyDtoH_v2" : "cuMemcpyHtoD_v2");
    int (*finish)(void *) = dlsym(driver, "cuStreamSynchronize");
    return copy(out, in, (downloads ? in_count : out_count) * sizeof(float)) || finish(NULL);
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
