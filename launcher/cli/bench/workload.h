/* One operation with its buffers: it can be filled, run, checked and timed at any size. */
#ifndef LAUNCHER_CLI_BENCH_WORKLOAD_H
#define LAUNCHER_CLI_BENCH_WORKLOAD_H

#include "launcher/cli/bench/bench.h"
#include "launcher/cli/bench/pattern.h"

struct workload {
    ct_group *group;
    int rank, ranks;
    struct pattern pattern;
    char *buffers[2];
    size_t capacity; /* of each */
    char *mirror;    /* with --cuda: both, one after the other, on the GPU */
    size_t *counts;  /* per rank, for the uneven operations */
    size_t count;    /* of the vector, or of an average part */
    struct call call;
};

/* Makes room for options->max_bytes. It succeeds or fails on all ranks alike. */
int workload_init(struct workload *load, ct_group *group, const struct bench_options *options,
                  struct error *error);
void workload_release(struct workload *load);

/* Whether the operation has this form. */
bool workload_has_form(const struct workload *load, bool in_place);

/* Lays out a call of at most `bytes`, and returns its real size. */
size_t workload_resize(struct workload *load, size_t bytes, bool in_place);

void workload_fill_input(const struct workload *load);
/* Spoils the output, so that a call that leaves it alone is caught. Fill the input afterwards. */
void workload_spoil_output(const struct workload *load);
ct_status workload_run(const struct workload *load);
/* Sends to the next rank and receives from the previous, or with a `step` of -1 the other way
 * round. `received_at` may be NULL. */
ct_status workload_shift(const struct workload *load, const void *input, void *output, size_t count,
                         ct_type type, int step, int64_t *received_at);
size_t workload_count_wrong(const struct workload *load);

struct measurement {
    double seconds; /* the median call, each taken on its slowest rank */
    uint64_t wrong; /* elements, on all ranks, in the first and the last call */
};

/* Collective; all ranks get the same result. */
int workload_measure(const struct workload *load, const struct bench_options *options,
                     struct measurement *result, struct error *error);

#endif
