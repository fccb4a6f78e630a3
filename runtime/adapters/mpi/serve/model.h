/* What is expected to be faster, before any timing. It goes only by what all ranks know alike. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_MODEL_H
#define RUNTIME_ADAPTERS_MPI_SERVE_MODEL_H

#include "runtime/adapters/mpi/serve/team.h"

/* What the ranks of a correct program agree on about a call. */
struct outline {
    enum mpi_collective kind;
    enum variant variant;
    size_t bytes; /* of the larger buffer; 0 where only some ranks know that */
};

enum expectation {
    LIBRARY_SURELY, /* and never timed */
    LIBRARY_LIKELY,
    RUNTIME_LIKELY,
    RUNTIME_SURELY
};

/* Whether only some ranks know a call's size, and whether libraries let it differ between them. */
bool model_size_is_unknown(enum mpi_collective kind);
bool model_size_may_differ(enum mpi_collective kind);

enum expectation model_expect(const struct team *team, const struct outline *call);

/* Whether any non-blocking or persistent call can be served, and whether this one is. */
bool model_may_serve_in_background(const struct team *team);
enum verdict model_judge_background(const struct team *team, const struct outline *call);

/* Whether this process's environment turns on SHARP in an MPI library. */
bool model_library_offloads(void);

#endif
