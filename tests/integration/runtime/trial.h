/* One collective on generated data, checked against a reference that shares no code with the
 * runtime. Every rank can work out every other's input, and all results are exact in every type. */
#ifndef TESTS_INTEGRATION_RUNTIME_TRIAL_H
#define TESTS_INTEGRATION_RUNTIME_TRIAL_H

#include <stdbool.h>
#include <stdint.h>

#include "colltopo.h"
#include "runtime/collective.h"

struct trial {
    ct_group *group;
    enum collective collective;
    ct_type type;
    ct_op op;
    int root; /* for SEND_RECV, how far ahead the receiver is */
    size_t count;
    bool in_place, background, registered;
    uint64_t salt;

    char *memory, *input, *output;
    size_t *tables;
    ct_request *requests[2];
    ct_status status;
};

uint64_t trial_mix(uint64_t value);

/* Fills in the first half of the structure from `seed`, alike on all ranks. */
struct trial trial_draw(ct_group *group, uint64_t seed, size_t max_bytes);

void trial_start(struct trial *trial);

/* Waits, checks and frees. A wrong result ends the program. */
ct_status trial_finish(struct trial *trial);

#endif
