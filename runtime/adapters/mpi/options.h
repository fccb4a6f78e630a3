/* What the environment asks of the MPI adapter. */
#ifndef RUNTIME_ADAPTERS_MPI_OPTIONS_H
#define RUNTIME_ADAPTERS_MPI_OPTIONS_H

#include <stdbool.h>

struct mpi_options {
    bool off;
    bool stats;
    bool eager;
    bool cuda;
};

extern struct mpi_options mpi_options;

/* Fills mpi_options. Only the first call does anything. */
void mpi_options_read(void);

#endif
