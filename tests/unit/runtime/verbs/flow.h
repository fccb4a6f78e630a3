/* Messages of seeded sizes and contents from one rank to another, checked as they arrive. */
#ifndef TESTS_UNIT_RUNTIME_VERBS_FLOW_H
#define TESTS_UNIT_RUNTIME_VERBS_FLOW_H

#include "tests/unit/runtime/verbs/job.h"

struct flow_end {
    struct transfer transfer;
    int message;
    bool posted;
    char *buffer;
};

struct flow {
    int from, to;
    int messages;
    size_t smallest, largest;
    rail_mask rails; /* 0 for all */
    bool registered;
    bool receiver_waits;
    struct flow_end sending, receiving;
};

/* Each posts the next message if the last is complete. */
void flow_send(struct job *job, struct flow *flow);
void flow_receive(struct job *job, struct flow *flow);

/* Runs the flows in a seeded order until all are received, but for those whose receiver waits. No
 * rank may fail. `meddle` is optional, and gets the count of messages received so far. */
void flows_run(struct job *job, struct flow *flows, int count, uint64_t seed,
               void (*meddle)(int received));

/* A little of every size, from each rank to each other. */
void flows_run_between_all(struct job *job, int messages, size_t largest, uint64_t seed,
                           void (*meddle)(int received));

#endif
