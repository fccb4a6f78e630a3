/* Tests of CUDA memory through the public API, on whichever libcuda.so.1 the loader finds. They are
 * plain C, so that a GPU machine needs nothing installed. */
#ifndef TESTS_INTEGRATION_CUDA_CHECK_CHECK_H
#define TESTS_INTEGRATION_CUDA_CHECK_CHECK_H

#include "tests/integration/cuda/ranks.h"

#define MAX_SETTINGS 4

struct scenario {
    const char *name;
    void (*test)(struct rank *);
    struct cluster cluster;
    const char *settings[MAX_SETTINGS]; /* NAME=VALUE */
    bool needs_standin;
    bool sweeps;         /* runs with rank->attempt = 1, 2, ... until a rank ends with SWEPT */
    const char *says[2]; /* in what the ranks print, on the stand-in */
};

#define SWEPT 3

extern const struct scenario scenarios[]; /* ends with a NULL name */

/* ---- Comparing with the same calls on host memory ---- */

enum values {
    EXACT_VALUES, /* whose sums and products are the same in any order */
    ANY_BITS,
};

struct trial {
    enum collective collective;
    ct_type type;
    ct_op op;
    size_t count;
    int root;
    bool in_place;
    int misalignment; /* in elements */
    enum values values;
};

/* Trials are queued back to back, between copies on the same stream, and checked together. */
ct_status trial_queue(struct rank *rank, struct trial trial, CUstream stream, ct_request **request);
void trials_check(void);

/* Buffers that last until trials_check(). */
void *pinned_take(size_t bytes);
void *device_take(size_t bytes);

void test_collectives(struct rank *rank);
void test_arithmetic(struct rank *rank);
void test_reproducible(struct rank *rank);
void test_large(struct rank *rank);
void test_two_streams(struct rank *rank);
void test_two_groups(struct rank *rank);
void test_leaving_at_once(struct rank *rank);
void test_far_ahead(struct rank *rank);
void test_average_of_large_halves(struct rank *rank);
void test_messages(struct rank *rank);
void test_returns_before_peers(struct rank *rank);

void test_abort(struct rank *rank);
void test_abort_spoils_no_result(struct rank *rank);
void test_death(struct rank *rank);
void test_deadline(struct rank *rank);
void test_mismatch(struct rank *rank);
void test_host_against_device(struct rank *rank);
void test_uneven_alltoallv(struct rank *rank);
void test_gpu_fault(struct rank *rank);
void test_failing_call(struct rank *rank);
void test_bad_arguments(struct rank *rank);
void test_unusable_driver(struct rank *rank);

#endif
