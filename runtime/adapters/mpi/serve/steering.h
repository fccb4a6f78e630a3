/* Gives each blocking call to the runtime or the library. Calls of one kind and about one size
 * share a bucket, and all ranks count those alike, so they choose alike without a word. Now and
 * then they compare notes: on where their buffers are, and on how long each of the two has taken.
 */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_STEERING_H
#define RUNTIME_ADAPTERS_MPI_SERVE_STEERING_H

#include "runtime/adapters/mpi/serve/model.h"

struct bucket {
    uint64_t calls;
    uint64_t next_trial; /* the number of its first call */
    bool library_won;
    bool carries_gpu_memory;      /* as all ranks have agreed */
    bool saw_gpu_memory;          /* on this rank */
    int64_t total[2], longest[2]; /* of the trial's calls: the runtime's, and the library's */
};

/* NULL without memory. */
struct bucket *steering_find_bucket(struct team *team, const struct outline *call);

/* Whether the ranks compare where their buffers are, before the bucket's next call. */
bool steering_polls_memory(const struct bucket *bucket);

struct steering {
    enum verdict verdict;
    int64_t start; /* 0 unless the call is timed */
};

/* Counts the call. */
struct steering steering_choose(const struct team *team, struct bucket *bucket,
                                const struct outline *call);

/* After a call that is timed. It may be collective. Returns an MPI error code. */
int steering_record(struct team *team, struct bucket *bucket, const struct outline *call,
                    struct steering steering);

#endif
