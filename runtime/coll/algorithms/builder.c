#include "runtime/coll/algorithms/builder.h"

#include <limits.h>

#include "topo/base/array.h"

#define IN_USE INT_MAX

struct value {
    struct place place;
    struct place sent_from;
    int sent_stage; /* when it was last sent, or -1 */
};

static struct place first_place(const struct builder *builder, int block)
{
    bool one_part = builder->collective == ALLGATHER || builder->collective == GATHER;
    return (struct place){builder->collective == BROADCAST ? OUTPUT : INPUT, one_part ? 0 : block};
}

/* Whether this rank's result includes `block`, and where. */
static bool find_home(const struct builder *builder, int block, struct place *home)
{
    *home = (struct place){OUTPUT, block};
    switch (builder->collective) {
    case REDUCE:
    case GATHER:
        return builder->rank == builder->root;
    case REDUCE_SCATTER:
    case SCATTER:
        home->block = 0;
        return block == builder->rank;
    case ALLTOALL:
        return false;
    default:
        return builder->rank < builder->hierarchy->size; /* a reducer needs none */
    }
}

int builder_start(struct builder *builder)
{
    size_t size = builder->hierarchy->size, subset_ints = 2 * size + 1 + builder->blocks;
    builder->values = reallocarray(NULL, builder->blocks, sizeof *builder->values);
    builder->subset_memory = reallocarray(NULL, SUBSET_SLOT_COUNT * subset_ints, sizeof(int));
    if (!builder->values || !builder->subset_memory) {
        free(builder->values);
        free(builder->subset_memory);
        return -1;
    }
    for (int block = 0; block < builder->blocks; block++)
        builder->values[block] =
            (struct value){.place = first_place(builder, block), .sent_stage = -1};
    for (int slot = 0; slot < SUBSET_SLOT_COUNT; slot++) {
        struct subset *subset = &builder->subsets[slot];
        subset->ranks = builder->subset_memory + slot * subset_ints;
        subset->first = subset->ranks + size;
        subset->blocks = subset->first + size + 1;
    }
    builder->rails = ALL_RAILS;
    builder->schedule->step_count = 0;
    builder->schedule->scratch_blocks = 0;
    return 0;
}

static bool place_follows(struct place earlier, int count, struct place later)
{
    return earlier.buffer == later.buffer && earlier.block + count == later.block;
}

static bool step_continues(const struct step *last, const struct step *step)
{
    return last->kind == step->kind && last->stage == step->stage && last->peer == step->peer &&
           last->swapped == step->swapped && last->rails == step->rails &&
           last->addressee == step->addressee && last->block + last->count == step->block &&
           (step->kind == STEP_SEND || place_follows(last->to, last->count, step->to)) &&
           (step->kind == STEP_RECV || place_follows(last->from, last->count, step->from));
}

static void append(struct builder *builder, struct schedule *list, const struct step *step)
{
    if (list->step_count > 0 && step_continues(&list->steps[list->step_count - 1], step))
        list->steps[list->step_count - 1].count += step->count;
    else if (ARRAY_RESERVE(&list->steps, &list->step_capacity, list->step_count + 1) < 0)
        builder->failed = true;
    else
        list->steps[list->step_count++] = *step;
}

void builder_emit(struct builder *builder, struct step step)
{
    struct schedule *schedule = builder->schedule;
    step.stage = builder->stage;
    step.count = 1;
    if (step.kind == STEP_SEND)
        step.rails = builder->rails;
    else if (step.to.buffer == SCRATCH)
        schedule->scratch_blocks = MAX(schedule->scratch_blocks, step.to.block + 1);
    append(builder, step.kind == STEP_SEND ? schedule : &builder->pending, &step);
}

static void flush_pending(struct builder *builder)
{
    for (size_t i = 0; i < builder->pending.step_count; i++)
        append(builder, builder->schedule, &builder->pending.steps[i]);
    builder->pending.step_count = 0;
}

void builder_at(struct builder *builder, int stage)
{
    while (builder->stage < stage) {
        if (builder->marking)
            builder_emit(builder, (struct step){STEP_NODE, .same_to_all = builder->marking ==
                                                                          NODE_SAME_TO_ALL});
        flush_pending(builder);
        builder->stage = builder->marking ? builder->stage + 1 : stage;
        builder->scratch_cursor = 0;
    }
}

static struct place claim_scratch(struct builder *builder)
{
    int block = builder->scratch_cursor;
    while ((size_t)block < builder->scratch_capacity && builder->free_from[block] > builder->stage)
        block++;
    if (ARRAY_RESERVE(&builder->free_from, &builder->scratch_capacity, (size_t)block + 1) < 0) {
        builder->failed = true;
        return (struct place){OUTPUT, 0};
    }
    builder->free_from[block] = IN_USE;
    builder->scratch_cursor = block + 1;
    return (struct place){SCRATCH, block};
}

static void vacate(struct builder *builder, struct value *value)
{
    if (value->place.buffer == SCRATCH)
        builder->free_from[value->place.block] = builder->stage + 1;
    value->place.buffer = INPUT;
}

/* Moves the value to where a receive may write it: not over what this stage sends, bearing in mind
 * that INPUT may be OUTPUT. */
static struct place make_writable(struct builder *builder, int block)
{
    struct value *value = &builder->values[block];
    bool sent = value->sent_stage == builder->stage &&
                !(builder->schedule->apart && value->sent_from.buffer == INPUT);
    bool sent_scratch = sent && value->sent_from.buffer == SCRATCH;
    struct place to;
    if (!find_home(builder, block, &to) || (sent && !sent_scratch)) {
        if (value->place.buffer == SCRATCH &&
            !(sent_scratch && value->sent_from.block == value->place.block))
            return value->place;
        to = claim_scratch(builder);
    }
    vacate(builder, value);
    return value->place = to;
}

void builder_move(struct builder *builder, enum move move, int peer, int block)
{
    struct value *value = &builder->values[block];
    struct step step = {.peer = peer, .block = block, .from = value->place};
    if (move == MOVE_SEND || move == MOVE_PASS) {
        step.kind = STEP_SEND;
        value->sent_from = value->place;
        value->sent_stage = builder->stage;
        if (move == MOVE_PASS)
            vacate(builder, value);
    } else {
        step.kind = move == MOVE_TAKE ? STEP_RECV : STEP_RECV_REDUCE;
        step.swapped = move == MOVE_COMBINE_SWAPPED;
        step.to = make_writable(builder, block);
    }
    builder_emit(builder, step);
}

int builder_close(struct builder *builder)
{
    const struct schedule *schedule = builder->schedule;
    flush_pending(builder);
    builder->stage = schedule->step_count ? schedule->steps[schedule->step_count - 1].stage : 0;
    for (int block = 0; block < builder->blocks; block++) {
        struct step copy = {
            .kind = STEP_COPY, .block = block, .from = builder->values[block].place};
        if (find_home(builder, block, &copy.to) && copy.from.buffer != OUTPUT)
            builder_emit(builder, copy);
    }
    flush_pending(builder);
    schedule_release(&builder->pending);
    free(builder->values);
    free(builder->free_from);
    free(builder->subset_memory);
    return builder->failed ? -1 : 0;
}

struct subset *builder_subset(struct builder *builder, enum subset_slot slot)
{
    struct subset *subset = &builder->subsets[slot];
    subset->size = subset->root = subset->first[0] = 0;
    subset->me = subset->informed = -1;
    return subset;
}

void subset_add(const struct builder *builder, struct subset *subset, int rank)
{
    if (rank == builder->rank)
        subset->me = subset->size;
    subset->ranks[subset->size++] = rank;
    subset->first[subset->size] = subset->first[subset->size - 1];
}

void subset_own(struct subset *subset, int block)
{
    subset->blocks[subset->first[subset->size]++] = block;
}

void subset_own_run(struct subset *subset, int first, int count, int index, int ways)
{
    int end = (int)((int64_t)count * (index + 1) / ways);
    for (int i = (int)((int64_t)count * index / ways); i < end; i++)
        subset_own(subset, first + i);
}

void subset_move(struct builder *builder, const struct subset *subset, enum move move, int peer,
                 int first, int end)
{
    for (int i = first; i < end; i++)
        builder_move(builder, move, subset->ranks[peer], subset->blocks[i]);
}

static int greatest_common_divisor(int a, int b)
{
    while (b != 0) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

rail_mask rails_of_channel(int channel, int channels, int rail_count)
{
    /* Channels beyond the last full round of the rails split the rails into classes of equal size.
     */
    int left_over = channels % rail_count;
    int classes = channel < channels - left_over ? rail_count
                                                 : greatest_common_divisor(left_over, rail_count);
    unsigned mask = 0;
    for (int rail = channel % classes; rail < rail_count; rail += classes)
        mask |= 1U << rail;
    return (rail_mask)mask;
}

rail_mask builder_own_rails(const struct builder *builder)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    return rails_of_channel(hierarchy->local_of[builder->rank],
                            hierarchy->hosts[hierarchy->host_of[builder->rank]].count,
                            hierarchy->rail_count);
}

void schedule_release(struct schedule *schedule)
{
    free(schedule->steps);
    *schedule = (struct schedule){0};
}
