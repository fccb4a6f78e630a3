/* Takes a collective to the direct path, or to an algorithm's program and the engine. */
#ifndef RUNTIME_GROUP_LANES_RUNNER_H
#define RUNTIME_GROUP_LANES_RUNNER_H

#include "runtime/direct/direct.h"
#include "runtime/engine/engine.h"
#include "runtime/group/group.h"
#include "runtime/group/lanes/census.h"

#define CACHED_PROGRAMS 16

struct runner {
    ct_group *group;
    struct engine engine;
    struct direct direct;
    struct schedule schedule;
    struct census census;
    rail_mask rails; /* of the whole group, as in struct team */
    uint64_t clock;
    struct cached_choice {
        const struct hierarchy *hierarchy;
        size_t count, element;
        struct choice choice;
    } choices[COLLECTIVE_COUNT];
    struct cached_program {
        const struct hierarchy *hierarchy;
        const struct algorithm *algorithm;
        enum collective collective;
        int root;
        uint64_t used;
        struct program program;
    } programs[CACHED_PROGRAMS];
};

void runner_init(struct runner *runner, ct_group *group, struct port *port);
void runner_release(struct runner *runner);

/* `team` is NULL for the whole group. Returns -1 once the group has failed. */
int runner_run(struct runner *runner, const struct call *call, const struct signature *signature,
               const struct team *team);

void runner_forget_choices(struct runner *runner);
const char *runner_algorithm_name(const struct runner *runner, const struct call *call);

#endif
