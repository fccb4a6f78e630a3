/* What MPI datatypes and operations mean to the runtime. */
#ifndef RUNTIME_ADAPTERS_MPI_NATIVE_DATATYPE_H
#define RUNTIME_ADAPTERS_MPI_NATIVE_DATATYPE_H

#include "runtime/adapters/mpi/call.h"
#include "runtime/api/adapter.h"

struct layout {
    int64_t size, extent;
    int64_t first_byte; /* of an element's data, from its address */
    bool gapless;       /* elements fill their memory */
    bool dense;         /* ... and lie there exactly as they travel */
};

struct reduction {
    struct user_op own; /* if it has a function, that replaces the next two */
    ct_type type;
    ct_op op;
    int components;              /* elements of `type` in one MPI element */
    int size;                    /* of one MPI element */
    bool rounds;                 /* the result depends on who computes it */
    mpi_handle mpi_type, mpi_op; /* of an operation that the program made */
};

/* Once, before the others. */
void datatypes_init(void);

/* False for an invalid type. */
bool datatype_layout(mpi_handle type, struct layout *layout);

/* The size of a common predefined type, and 0 for any other. */
int64_t datatype_plain_size(mpi_handle type);

/* False unless the runtime computes what the MPI library would. */
bool datatype_reduction(mpi_handle type, mpi_handle op, struct reduction *reduction);

#endif
