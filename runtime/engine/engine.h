/* Runs a program over the transports, with all its segments pipelined. */
#ifndef RUNTIME_ENGINE_ENGINE_H
#define RUNTIME_ENGINE_ENGINE_H

#include "runtime/engine/call.h"
#include "runtime/engine/port.h"
#include "runtime/engine/program.h"

struct engine {
    struct port *port;
    char *scratch;
    size_t scratch_size;
};

struct run {
    const struct call *call;
    const struct signature *signature;
    const struct program *program;
    size_t segment;     /* in elements */
    double scale;       /* of whatever is read from the input */
    const int *members; /* the program's ranks in the group, or NULL if they are the same */
    rail_mask rails;    /* if not 0, replaces the steps' own */
};

/* Returns -1 once the group has failed. */
int engine_run(struct engine *engine, const struct run *run);
void engine_release(struct engine *engine);

#endif
