/* The MPI library that the program uses: its constants and functions, found at run time. */
#ifndef RUNTIME_ADAPTERS_MPI_NATIVE_LIBRARY_H
#define RUNTIME_ADAPTERS_MPI_NATIVE_LIBRARY_H

#include "runtime/adapters/mpi/call.h"

enum {
    MPI_SUCCESS = 0,
    MPI_ERR_COUNT = 2,
    MPI_UNDEFINED = -32766
};

enum mpi_abi {
    ABI_OPEN_MPI,
    ABI_MPICH,
    ABI_STANDARD /* of MPI 5 */
};

/* A predefined handle under each ABI. In Open MPI it is the address of ompi_mpi_SYMBOL. */
struct mpi_constant {
    const char *symbol;
    uint32_t mpich, standard;
};

struct mpi_numbers {
    mpi_handle handle_mask;
    const void *in_place;
    void *status_ignore;
    int any_source, error_other, error_in_status;
    size_t status_size, status_error; /* the second is an offset */
};

/* Room for any library's MPI_Status. */
struct mpi_status {
    int64_t words[4];
};

typedef int mpi_callback(void); /* one that ignores its arguments */
typedef int mpi_copy_function(mpi_handle, int, void *, void *, void *, int *);
typedef int mpi_delete_function(mpi_handle, int, void *, void *);

/* A handle that a function stores must be zero beforehand, since only half of it may be written. */
#define MPI_REQUIRED_FUNCTIONS(X)                                                                  \
    X(Initialized, (int *))                                                                        \
    X(Finalized, (int *))                                                                          \
    X(Allgather, (const void *, int, mpi_handle, void *, int, mpi_handle, mpi_handle))             \
    X(Allreduce, (const void *, void *, int, mpi_handle, mpi_handle, mpi_handle))                  \
    X(Grequest_start, (mpi_callback *, mpi_callback *, mpi_callback *, void *, mpi_handle *))      \
    X(Grequest_complete, (mpi_handle))                                                             \
    X(Test, (mpi_handle *, int *, void *))                                                         \
    X(Wait, (mpi_handle *, void *))                                                                \
    X(Testany, (int, void *, int *, int *, void *))                                                \
    X(Testsome, (int, void *, int *, int *, void *))                                               \
    X(Cancel, (mpi_handle *))                                                                      \
    X(Test_cancelled, (const void *, int *))                                                       \
    X(Request_get_status, (mpi_handle, int *, void *))                                             \
    X(Isend, (const void *, int, mpi_handle, int, int, mpi_handle, mpi_handle *))                  \
    X(Irecv, (void *, int, mpi_handle, int, int, mpi_handle, mpi_handle *))                        \
    X(Recv_init, (void *, int, mpi_handle, int, int, mpi_handle, mpi_handle *))                    \
    X(Ireduce_scatter_block,                                                                       \
      (const void *, void *, int, mpi_handle, mpi_handle, mpi_handle, mpi_handle *))               \
    X(Reduce_local, (const void *, void *, int, mpi_handle, mpi_handle))                           \
    X(Op_commutative, (mpi_handle, int *))                                                         \
    X(Type_contiguous, (int, mpi_handle, mpi_handle *))                                            \
    X(Comm_free, (mpi_handle *))                                                                   \
    X(Request_free, (mpi_handle *))                                                                \
    X(Sendrecv, (const void *, int, mpi_handle, int, int, void *, int, mpi_handle, int, int,       \
                 mpi_handle, void *))                                                              \
    X(Pack, (const void *, int, mpi_handle, void *, int, int *, mpi_handle))                       \
    X(Unpack, (const void *, int, int *, void *, int, mpi_handle, mpi_handle))                     \
    X(Comm_rank, (mpi_handle, int *))                                                              \
    X(Comm_size, (mpi_handle, int *))                                                              \
    X(Comm_test_inter, (mpi_handle, int *))                                                        \
    X(Comm_split, (mpi_handle, int, int, mpi_handle *))                                            \
    X(Comm_group, (mpi_handle, mpi_handle *))                                                      \
    X(Comm_create_keyval, (mpi_copy_function *, mpi_delete_function *, int *, void *))             \
    X(Comm_get_attr, (mpi_handle, int, void *, int *))                                             \
    X(Comm_set_attr, (mpi_handle, int, void *))                                                    \
    X(Comm_set_errhandler, (mpi_handle, mpi_handle))                                               \
    X(Comm_call_errhandler, (mpi_handle, int))                                                     \
    X(Add_error_class, (int *))                                                                    \
    X(Add_error_code, (int, int *))                                                                \
    X(Add_error_string, (int, const char *))                                                       \
    X(Group_intersection, (mpi_handle, mpi_handle, mpi_handle *))                                  \
    X(Group_size, (mpi_handle, int *))                                                             \
    X(Group_free, (mpi_handle *))                                                                  \
    X(Type_size_x, (mpi_handle, int64_t *))                                                        \
    X(Type_get_extent, (mpi_handle, int64_t *, int64_t *))                                         \
    X(Type_get_true_extent, (mpi_handle, int64_t *, int64_t *))                                    \
    X(Type_get_envelope, (mpi_handle, int *, int *, int *, int *))                                 \
    X(Type_get_contents, (mpi_handle, int, int, int, int *, int64_t *, mpi_handle *))              \
    X(Type_create_hindexed, (int, const int *, const int64_t *, mpi_handle, mpi_handle *))         \
    X(Type_commit, (mpi_handle *))                                                                 \
    X(Type_free, (mpi_handle *))

#define MPI_LARGE_COUNT_FUNCTIONS(X)                                                               \
    X(Sendrecv_c, (const void *, int64_t, mpi_handle, int, int, void *, int64_t, mpi_handle, int,  \
                   int, mpi_handle, void *))                                                       \
    X(Type_get_envelope_c, (mpi_handle, int64_t *, int64_t *, int64_t *, int64_t *, int *))        \
    X(Type_get_contents_c,                                                                         \
      (mpi_handle, int64_t, int64_t, int64_t, int64_t, int *, int64_t *, int64_t *, mpi_handle *))

struct mpi_library {
    void *object; /* for dlsym(); NULL until a known library is adopted */
    enum mpi_abi abi;
    struct mpi_numbers is;
    mpi_handle comm_null, comm_world, comm_self, type_null, type_byte, type_uint64, op_or, op_sum,
        errors_return;
#define DECLARE(name, parameters) int(*name) parameters;
    MPI_REQUIRED_FUNCTIONS(DECLARE)
    MPI_LARGE_COUNT_FUNCTIONS(DECLARE) /* NULL before MPI 4 */
#undef DECLARE
};

extern struct mpi_library mpi;

/* Makes the loaded `object` the library behind `mpi`, if it is of a known kind and the first such.
 * Returns whether it is that library. MPI need not be initialized. */
bool library_adopt(void *object);

/* Says once in a job that its library is none of those. */
void library_name_unknown(void);

/* The handle, or 0 if this library lacks it. */
mpi_handle library_constant(const struct mpi_constant *constant);

static inline mpi_handle handle_clean(mpi_handle argument)
{
    return argument & mpi.is.handle_mask;
}

static inline size_t handle_size(void)
{
    return mpi.abi == ABI_MPICH ? sizeof(int) : sizeof(void *);
}

/* Of an array of the program's. */
static inline mpi_handle handle_at(const void *array, int index)
{
    return mpi.abi == ABI_MPICH ? ((const uint32_t *)array)[index]
                                : ((const uintptr_t *)array)[index];
}

/* A key for a hash table. No two handles have the same. */
static inline uint64_t handle_digest(mpi_handle handle)
{
    return handle * UINT64_C(0x9e3779b97f4a7c15);
}

#endif
