#include "runtime/engine/program.h"

#include "topo/base/array.h"

static int compare(const void *left, const void *right, void *stride)
{
    const struct instruction *a = left, *b = right;
    int phase = a->step.stage % *(int *)stride - b->step.stage % *(int *)stride;
    if (phase != 0)
        return phase;
    return a->lag != b->lag ? b->lag - a->lag : a->origin - b->origin;
}

/* Leaves `after` as an index in the schedule. */
static int split(struct program *program, const struct schedule *schedule)
{
    int last[QUEUE_COUNT] = {-1, -1}, last_earlier_send = -1;
    int first_lag = schedule->step_count ? schedule->steps[0].stage / schedule->stride : 0;
    for (int i = 0; i < (int)schedule->step_count; i++) {
        const struct step *step = &schedule->steps[i];
        if (i > 0 && step->stage != step[-1].stage)
            last_earlier_send = last[SENDS];
        int which = step->kind == STEP_SEND ? SENDS : OTHERS;
        bool receives = step->kind == STEP_RECV || step->kind == STEP_RECV_REDUCE;
        struct queue *queue = &program->queues[which];
        if (ARRAY_RESERVE(&queue->items, &queue->capacity, queue->count + 1) < 0)
            return -1;
        program->last_lag = step->stage / schedule->stride - first_lag;
        queue->items[queue->count++] =
            (struct instruction){.step = *step,
                                 .lag = program->last_lag,
                                 .origin = i,
                                 .after = receives ? last_earlier_send : last[!which]};
        last[which] = i;
    }
    return 0;
}

int program_compile(struct program *program, const struct schedule *schedule)
{
    program->blocks = schedule->blocks;
    program->scratch_blocks = schedule->scratch_blocks;
    program->slots = schedule_slots(schedule);
    program->last_lag = 0;
    program->queues[SENDS].count = program->queues[OTHERS].count = 0;
    int *position = calloc(schedule->step_count + 1, sizeof *position);
    if (!position || split(program, schedule) < 0) {
        free(position);
        return -1;
    }
    int stride = schedule->stride;
    for (struct queue *queue = program->queues; queue < program->queues + QUEUE_COUNT; queue++) {
        if (queue->count > 0)
            qsort_r(queue->items, queue->count, sizeof *queue->items, compare, &stride);
        for (size_t i = 0; i < queue->count; i++)
            position[queue->items[i].origin] = (int)i;
    }
    for (struct queue *queue = program->queues; queue < program->queues + QUEUE_COUNT; queue++)
        for (size_t i = 0; i < queue->count; i++)
            if (queue->items[i].after >= 0)
                queue->items[i].after = position[queue->items[i].after];
    free(position);
    return 0;
}

void program_release(struct program *program)
{
    free(program->queues[SENDS].items);
    free(program->queues[OTHERS].items);
}
