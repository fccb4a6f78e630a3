#include "runtime/coll/executor/program.h"

#include "topo/base/array.h"

/* The latest steps to touch one block, as indexes in the schedule, plus 1. */
struct cell {
    int written;
    int read[QUEUE_COUNT];
};

struct compiler {
    struct program *program;
    const struct schedule *schedule;
    const struct program_options *options;
    struct cell *cells; /* OUTPUT's, then scratch's */
};

/* NULL for memory that is never written. */
static struct cell *cells_of(const struct compiler *compiler, const struct step *step,
                             struct place place)
{
    if (place.buffer == SCRATCH)
        return compiler->cells + compiler->schedule->blocks + place.block;
    if (place.buffer == INPUT && !compiler->options->in_place)
        return NULL;
    bool moves_parts = collective_scheduled_as(compiler->options->collective) == ALLTOALL;
    return compiler->cells + (moves_parts ? place.block : step->block);
}

struct accesses {
    struct cell *read, *written;
};

static struct accesses accesses_of(const struct compiler *compiler, const struct step *step)
{
    /* In place, such a copy has nothing to do. */
    if (step->kind == STEP_COPY && step->from.buffer == INPUT && step->to.buffer == OUTPUT &&
        compiler->options->in_place)
        return (struct accesses){cells_of(compiler, step, step->from), NULL};
    return (struct accesses){step->kind == STEP_RECV ? NULL : cells_of(compiler, step, step->from),
                             step->kind == STEP_SEND ? NULL : cells_of(compiler, step, step->to)};
}

static void find_hazards(const struct compiler *compiler, const struct step *step,
                         int after[QUEUE_COUNT])
{
    struct accesses accesses = accesses_of(compiler, step);
    for (int i = 0; i < step->count; i++) {
        if (accesses.read)
            after[OTHERS] = MAX(after[OTHERS], accesses.read[i].written - 1);
        if (accesses.written) {
            const struct cell *cell = &accesses.written[i];
            after[OTHERS] = MAX(after[OTHERS], MAX(cell->written, cell->read[OTHERS]) - 1);
            after[SENDS] = MAX(after[SENDS], cell->read[SENDS] - 1);
        }
    }
}

static void note_accesses(const struct compiler *compiler, const struct step *step, int queue,
                          int origin)
{
    struct accesses accesses = accesses_of(compiler, step);
    for (int i = 0; i < step->count; i++) {
        if (accesses.read)
            accesses.read[i].read[queue] = origin + 1;
        if (accesses.written)
            accesses.written[i].written = origin + 1;
    }
}

/* An instruction for `count` steps that run as one. Leaves `after` as indexes in the schedule. */
static int add_instruction(const struct compiler *compiler, struct step step, int origin,
                           const struct step *steps, size_t count)
{
    const struct schedule *schedule = compiler->schedule;
    int which = step.kind == STEP_SEND ? SENDS : OTHERS;
    struct queue *queue = &compiler->program->queues[which];
    if (ARRAY_RESERVE(&queue->items, &queue->capacity, queue->count + 1) < 0)
        return -1;
    int lag = step.stage / schedule->stride - schedule->steps[0].stage / schedule->stride;
    struct instruction *instruction = &queue->items[queue->count++];
    *instruction = (struct instruction){step, lag, origin, {-1, -1}};
    compiler->program->last_lag = lag;
    for (size_t i = 0; i < count; i++)
        find_hazards(compiler, &steps[i], instruction->after);
    for (size_t i = 0; i < count; i++)
        note_accesses(compiler, &steps[i], which, origin);
    return 0;
}

static bool is_node_stage(const struct compiler *compiler, const struct step *step)
{
    const struct step *end = compiler->schedule->steps + compiler->schedule->step_count;
    for (int stage = step->stage;
         compiler->options->hierarchy && step < end && step->stage == stage; step++)
        if (step->kind == STEP_NODE)
            return true;
    return false;
}

static int add_steps(const struct compiler *compiler)
{
    struct program *program = compiler->program;
    const struct program_options *options = compiler->options;
    bool on_board = false;
    size_t first = 0;
    for (int i = 0; i < (int)compiler->schedule->step_count; i++) {
        const struct step *step = &compiler->schedule->steps[i];
        if (i == 0 || step->stage != step[-1].stage) {
            on_board = is_node_stage(compiler, step);
            first = program->node_step_count;
        }
        int result = 0;
        if (on_board && step->kind < STEP_COPY &&
            options->hierarchy->host_of[step->peer] == options->hierarchy->host_of[options->rank]) {
            result = ARRAY_RESERVE(&program->node_steps, &program->node_step_capacity,
                                   program->node_step_count + 1);
            if (result == 0)
                program->node_steps[program->node_step_count++] = *step;
        } else if (step->kind != STEP_NODE) {
            result = add_instruction(compiler, *step, i, step, 1);
        } else if (on_board) {
            struct step mark = *step;
            mark.block = (int)first;
            mark.count = (int)(program->node_step_count - first);
            result = add_instruction(compiler, mark, i,
                                     mark.count ? program->node_steps + first : NULL, mark.count);
        }
        if (result < 0)
            return -1;
    }
    return 0;
}

static int compare(const void *left, const void *right, void *stride)
{
    const struct instruction *a = left, *b = right;
    int phase = a->step.stage % *(int *)stride - b->step.stage % *(int *)stride;
    if (phase != 0)
        return phase;
    return a->lag != b->lag ? b->lag - a->lag : a->origin - b->origin;
}

static void sort_queues(struct program *program, int stride, int *position)
{
    for (struct queue *queue = program->queues; queue < program->queues + QUEUE_COUNT; queue++) {
        if (queue->count > 0)
            qsort_r(queue->items, queue->count, sizeof *queue->items, compare, &stride);
        for (size_t i = 0; i < queue->count; i++)
            position[queue->items[i].origin] = (int)i;
    }
    for (struct queue *queue = program->queues; queue < program->queues + QUEUE_COUNT; queue++)
        for (size_t i = 0; i < queue->count; i++)
            for (int *after = queue->items[i].after; after < queue->items[i].after + QUEUE_COUNT;
                 after++)
                *after = *after < 0 ? -1 : position[*after];
}

int program_compile(struct program *program, const struct schedule *schedule,
                    const struct program_options *options)
{
    program->blocks = schedule->blocks;
    program->scratch_blocks = schedule->scratch_blocks;
    program->slots = schedule_slots(schedule);
    program->last_lag = 0;
    program->queues[SENDS].count = program->queues[OTHERS].count = program->node_step_count = 0;
    struct compiler compiler = {
        program, schedule, options,
        calloc(schedule->blocks + schedule->scratch_blocks + 1U, sizeof *compiler.cells)};
    int *position = calloc(schedule->step_count + 1, sizeof *position);
    int result = position && compiler.cells ? add_steps(&compiler) : -1;
    if (result == 0)
        sort_queues(program, schedule->stride, position);
    free(compiler.cells);
    free(position);
    return result;
}

void program_release(struct program *program)
{
    free(program->queues[SENDS].items);
    free(program->queues[OTHERS].items);
    free(program->node_steps);
}
