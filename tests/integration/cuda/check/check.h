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

/* The three steps of trial_queue(), on device memory of trial_bytes(). */
size_t trial_bytes(const struct rank *rank, struct trial trial);
size_t trial_fill(struct rank *rank, struct trial trial, char *memory, CUstream stream);
ct_status trial_run(struct rank *rank, struct trial trial, char *memory);
void trial_collect(size_t number, char *memory, CUstream stream);

/* Sets the group up, and meets. */
void warm_up(struct rank *rank);

void expect_error(ct_status status, ct_status expected, const char *text);

/* All are `value`, or if its top bit is set they count up from it. */
void expect_words(const uint32_t *words, size_t count, uint32_t value);

/* Buffers that last until trials_check(). */
void *pinned_take(size_t bytes);
void *device_take(size_t bytes);

void test_collectives(struct rank *rank);
void test_arithmetic(struct rank *rank);
void test_reproducible(struct rank *rank);
void test_uneven_allgather(struct rank *rank);
void test_large(struct rank *rank);
void test_two_streams(struct rank *rank);
void test_two_groups(struct rank *rank);
void test_leaving_at_once(struct rank *rank);
void test_far_ahead(struct rank *rank);
void test_average_of_large_halves(struct rank *rank);
void test_returns_before_peers(struct rank *rank);

void test_host_after_device(struct rank *rank);
void test_exit_without_destroying(struct rank *rank);
void test_many_messages(struct rank *rank);
void test_messages(struct rank *rank);
void test_messages_on_streams(struct rank *rank);
void test_message_of_another_size(struct rank *rank);
void test_sender_leaves(struct rank *rank);
void test_costs_in_a_domain(struct rank *rank);
void test_costs_with_staging(struct rank *rank);
void test_costs_with_gpudirect(struct rank *rank);
void test_graph(struct rank *rank);

void test_unordered_graph(struct rank *rank);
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
