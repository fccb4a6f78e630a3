/* A runtime group behind a communicator, with what its ranks agreed when they made it. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_TEAM_H
#define RUNTIME_ADAPTERS_MPI_SERVE_TEAM_H

#include <colltopo.h>

#include "runtime/adapters/mpi/native/datatype.h"
#include "runtime/adapters/mpi/stats.h"

struct team {
    ct_group *group;
    mpi_handle comm;
    bool threaded;         /* some rank has MPI_THREAD_MULTIPLE */
    bool near_gpus;        /* some rank could pass GPU memory */
    bool cuda;             /* all ranks asked for CUDA memory to be served */
    int64_t waiting_since; /* cleared for each call */
    int64_t last_turn;
    struct {
        mpi_handle type, op; /* predefined, so they never change their meaning */
        struct reduction how;
    } last_reduction;
    struct team *next;
    size_t numbers[]; /* room for four arrays with an entry per rank */
};

/* Collective over `comm`, and all ranks get the same verdict. `team` is set for SERVE only. */
enum verdict team_create(mpi_handle comm, int rank, int size, struct team **team);

/* Accepts NULL. */
void team_destroy(struct team *team);
void teams_destroy_all(void);

#endif
