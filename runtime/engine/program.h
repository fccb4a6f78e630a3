/* A schedule, rearranged for pipelining.
 *
 * In iteration i, a step of stage k works on segment i - k / stride. With the steps sorted by
 * k % stride, running the list once per iteration gives the order that schedule.h lays down. */
#ifndef RUNTIME_ENGINE_PROGRAM_H
#define RUNTIME_ENGINE_PROGRAM_H

#include "runtime/schedule/schedule.h"

struct instruction {
    struct step step;
    int lag;    /* stage / stride, counted from this rank's first */
    int origin; /* its index in the schedule */
    int after;  /* the last instruction of the other queue that it must wait for, or -1 */
};

struct queue {
    struct instruction *items;
    size_t count, capacity;
};

enum {
    SENDS,
    OTHERS,
    QUEUE_COUNT
};

struct program {
    int blocks, scratch_blocks, slots;
    int last_lag;
    struct queue queues[QUEUE_COUNT];
};

/* Reuses the memory of a program that was compiled before. Returns -1 without memory. */
int program_compile(struct program *program, const struct schedule *schedule);
void program_release(struct program *program);

#endif
