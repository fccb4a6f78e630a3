/* Runs all ranks' schedules on symbols, under the strictest reading of schedule.h: streams buffer
 * nothing, OUTPUT starts undefined, and writing it also destroys the INPUT that it may share.
 *
 * It proves that each stage completes once all earlier ones have. That extends to any number of
 * segments, because all ranks take (segment, stage) pairs in one order and segments share no
 * memory.
 */
#ifndef TESTS_UNIT_RUNTIME_COLL_CHECKER_H
#define TESTS_UNIT_RUNTIME_COLL_CHECKER_H

#include "runtime/coll/algorithms/compose/compose.h"
#include "topo/base/error.h"

struct trial {
    const struct algorithm *algorithm;
    enum collective collective;
    const struct hierarchy *hierarchy;
    int root;
    /* Optional: damages each schedule, to test the checker. */
    void (*tamper)(struct schedule *schedule, int rank);
    bool apart; /* of every second rank */
};

/* Returns 0, or -1 with the first fault. An algorithm for reproducible mode must also give the
 * pairwise tree, and every schedule must keep within its algorithm's profile. */
int checker_run(const struct trial *trial, struct error *error);

#endif
