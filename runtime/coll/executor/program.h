/* A schedule, rearranged for pipelining, with what each step must really wait for.
 *
 * In iteration i, a step of stage k works on segment i - k / stride. With the steps sorted by
 * k % stride, running the list once per iteration gives the order that schedule.h lays down. */
#ifndef RUNTIME_COLL_EXECUTOR_PROGRAM_H
#define RUNTIME_COLL_EXECUTOR_PROGRAM_H

#include "runtime/coll/algorithms/schedule.h"

enum {
    SENDS,
    OTHERS,
    QUEUE_COUNT
};

struct instruction {
    struct step step; /* for STEP_NODE, `block` and `count` give its run of the node steps */
    int lag;          /* stage / stride, counted from this rank's first */
    int origin;       /* its index in the schedule */
    /* The last instruction of each queue that touches the same memory, or -1. */
    int after[QUEUE_COUNT];
};

struct queue {
    struct instruction *items;
    size_t count, capacity;
};

struct program {
    int blocks, scratch_blocks, slots;
    int last_lag;
    struct queue queues[QUEUE_COUNT];
    struct step *node_steps;
    size_t node_step_count, node_step_capacity;
};

struct program_options {
    enum collective collective;
    bool in_place;
    const struct hierarchy *hierarchy; /* NULL if node stages are to run as any others */
    int rank;
};

/* Reuses the memory of a program that was compiled before. Returns -1 without memory. */
int program_compile(struct program *program, const struct schedule *schedule,
                    const struct program_options *options);
void program_release(struct program *program);

#endif
