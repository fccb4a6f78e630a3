/* A runtime group behind a communicator, with what its ranks agreed when they made it. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_TEAM_H
#define RUNTIME_ADAPTERS_MPI_SERVE_TEAM_H

#include "runtime/adapters/mpi/native/datatype.h"
#include "runtime/adapters/mpi/serve/repeat.h"
#include "runtime/adapters/mpi/stats.h"

/* Calls that are steered apart, even if they are of one kind and size. */
enum variant {
    EXACT,
    ROUNDED,
    EXACT_OWN_OP,
    ROUNDED_OWN_OP,
    VARIANTS
};

struct team {
    mpi_handle comm; /* once the program has freed it, one to raise errors on */
    int rank, size;
    ct_group *group;
    struct adapter_group runtime;
    _Atomic int users; /* the communicator, and requests */
    bool near_gpus;    /* some rank could pass GPU memory */
    bool uses_gpus;    /* some rank had begun to use one when they were last asked */
    bool cuda;         /* all ranks asked for CUDA memory to be served */
    bool offloads;     /* some rank's library is set to reduce in the switches */
    struct bucket *buckets[MPI_SERVED_KINDS][VARIANTS]; /* see steering.h */
    struct repeat repeats[MPI_SERVED_KINDS];
    struct size_record {
        uint8_t agreed; /* calls; see sizes.h */
        bool differ;
    } sizes[MPI_SERVED_KINDS];
    struct {
        mpi_handle type, op; /* predefined, so they never change their meaning */
        struct reduction how;
    } last_reduction;
    struct team *next, **link;
    size_t numbers[]; /* room for five arrays with an entry per rank */
};

/* Collective over `comm`, and all ranks get the same verdict. `team` is set for SERVE only. */
enum verdict team_create(mpi_handle comm, int rank, int size, struct team **team);

/* The last user destroys it. Accepts NULL. */
void team_release(struct team *team);

/* Destroys all teams' groups, whoever still uses them. */
void teams_close(void);

/* Accepts NULL. */
void team_destroy_group(ct_group *group);

/* Around the runtime's calls that may wait. */
void team_enter(void);
void team_leave(void);

/* These block, and return an MPI error code that has been raised. */
int team_run(const struct team *team, struct call *call);
int team_allreduce(const struct team *team, void *data, size_t count, ct_type type, ct_op op);

/* Raises the runtime's last error on the communicator, and returns its code. */
int team_raise(const struct team *team);

/* The same for a fault of this rank's. The others are in the call, and must not wait for it. */
int team_abort(const struct team *team, const char *reason);

#endif
