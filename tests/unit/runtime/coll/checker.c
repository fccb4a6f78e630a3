#include "tests/unit/runtime/coll/checker.h"

#include "tests/unit/runtime/coll/expression.h"
#include "topo/base/digest.h"

/* Beyond this, schedules are built several times over and kept for a range of stages each time. */
#define STEPS_IN_MEMORY ((size_t)36 << 20)

struct cell {
    expression value;
    int sent; /* the last stage that sends it, plus 1 */
};

struct cursor {
    const struct step *step, *end;
    int done; /* blocks of the step */
};

struct actor {
    struct cell *cells[3]; /* by enum buffer */
    int cell_count[3];
    struct step *steps;
    size_t step_count, next;
    struct cursor sends, others;
    uint64_t marks; /* a digest of its node stages */
};

struct checker {
    const struct trial *trial;
    enum collective collective;
    struct profile profile;
    int size, blocks, stage;
    struct actor *actors;
    struct expressions *expressions;
    struct error *error;
};

#define FAULT(checker, rank, format, ...)                                                          \
    error_set((checker)->error, "rank %d, stage %d: " format, rank, (checker)->stage, ##__VA_ARGS__)

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory)
        abort();
    return memory;
}

static bool is_alltoall(const struct checker *checker)
{
    return checker->collective == ALLTOALL;
}

static bool is_apart(const struct checker *checker, int rank)
{
    return checker->trial->apart && rank % 2 == 0;
}

static bool has_one_part(const struct checker *checker, enum buffer buffer)
{
    enum collective collective = checker->collective;
    return buffer == INPUT ? collective == ALLGATHER || collective == GATHER
                           : collective == REDUCE_SCATTER || collective == SCATTER;
}

static int buffer_blocks(const struct checker *checker, int rank, enum buffer buffer)
{
    enum collective collective = checker->collective;
    bool root_only =
        buffer == INPUT ? collective == SCATTER : collective == REDUCE || collective == GATHER;
    if ((root_only && rank != checker->trial->root) || rank >= checker->trial->hierarchy->size)
        return 0;
    return has_one_part(checker, buffer) ? 1 : checker->blocks;
}

/* The block that a cell of INPUT or OUTPUT stands for. */
static int block_at(const struct checker *checker, int rank, enum buffer buffer, int index)
{
    return has_one_part(checker, buffer) ? rank : index;
}

static void create_actor(struct checker *checker, int rank)
{
    struct actor *actor = &checker->actors[rank];
    for (enum buffer buffer = INPUT; buffer <= SCRATCH; buffer++) {
        actor->cell_count[buffer] = buffer == SCRATCH ? checker->profile.scratch_blocks
                                                      : buffer_blocks(checker, rank, buffer);
        actor->cells[buffer] = allocate(actor->cell_count[buffer], sizeof(struct cell));
    }
    struct cell *input = actor->cells[checker->collective == BROADCAST ? OUTPUT : INPUT];
    if (checker->collective != BROADCAST || rank == checker->trial->root)
        for (int i = 0; i < actor->cell_count[INPUT]; i++)
            input[i].value =
                expression_input(checker->expressions, rank, block_at(checker, rank, INPUT, i));
}

static int check_place(struct checker *checker, int rank, const struct step *step,
                       struct place place, int scratch_blocks)
{
    int limit =
        place.buffer == SCRATCH ? scratch_blocks : checker->actors[rank].cell_count[place.buffer];
    if (place.block < 0 || place.block + step->count > limit)
        return FAULT(checker, rank, "a place is outside its buffer");
    if (place.buffer != SCRATCH && checker->collective != ALLTOALL &&
        block_at(checker, rank, place.buffer, place.block) != step->block)
        return FAULT(checker, rank, "a step has the length of another block");
    return 0;
}

static int step_order(const struct step *step)
{
    return 3 * step->stage + (step->kind != STEP_SEND) + (step->kind >= STEP_COPY);
}

static int check_step(struct checker *checker, int rank, const struct schedule *schedule,
                      const struct step *step)
{
    const struct hierarchy *hierarchy = checker->trial->hierarchy;
    int scratch = schedule->scratch_blocks;
    if (step > schedule->steps && step_order(step) < step_order(step - 1))
        return FAULT(checker, rank, "steps are out of order");
    if (step->stage < 0 || step->stage >= MAX(1, profile_stages(&checker->profile)))
        return FAULT(checker, rank, "more stages than the profile says");
    if (step->count < 1 || step->block < 0 || step->block + step->count > checker->blocks)
        return FAULT(checker, rank, "no such block");
    if (step->kind < STEP_COPY &&
        (step->peer < 0 || step->peer >= checker->size || step->peer == rank))
        return FAULT(checker, rank, "no such peer");
    if (step->kind == STEP_SEND && !(step->rails & ((1U << hierarchy->rail_count) - 1)))
        return FAULT(checker, rank, "a send has no rail");
    if (step->kind != STEP_SEND && step->to.buffer == INPUT)
        return FAULT(checker, rank, "INPUT is written");
    if ((step->kind != STEP_SEND && check_place(checker, rank, step, step->to, scratch) < 0) ||
        (step->kind != STEP_RECV && check_place(checker, rank, step, step->from, scratch) < 0))
        return -1;
    return 0;
}

/* What the steps from `first` to `end` send to one rank. */
static uint64_t digest_sends(const struct step *first, const struct step *end, int peer)
{
    uint64_t digest = DIGEST_START;
    for (const struct step *step = first; step < end; step++)
        for (int i = 0; step->kind == STEP_SEND && step->peer == peer && i < step->count; i++)
            digest = digest_add(digest, (int[]){step->from.buffer, step->from.block + i},
                                sizeof(int[2]));
    return digest;
}

/* The stage's transfers are from `first` to `mark`. */
static int check_mark(struct checker *checker, int rank, const struct step *first,
                      const struct step *mark)
{
    const int *host_of = checker->trial->hierarchy->host_of;
    bool had_local_receive = false;
    for (const struct step *step = first; step < mark; step++) {
        bool local = step->kind < STEP_COPY && host_of[step->peer] == host_of[rank];
        if (step->kind >= STEP_COPY || (step->kind != STEP_SEND && had_local_receive && !local))
            return FAULT(checker, rank, "a node stage is out of order");
        had_local_receive |= local && step->kind != STEP_SEND;
        if (mark->same_to_all && step->kind == STEP_SEND &&
            (!local ||
             digest_sends(first, mark, step->peer) != digest_sends(first, mark, first->peer)))
            return FAULT(checker, rank, "a node stage does not send the same to all");
    }
    return 0;
}

/* Node stages must work without a board too, so the rest of the proof goes without their marks. */
static int take_marks(struct checker *checker, int rank, struct schedule *schedule)
{
    const struct hierarchy *hierarchy = checker->trial->hierarchy;
    struct step *kept = schedule->steps, *stage = kept;
    uint64_t marks = DIGEST_START;
    for (size_t i = 0; i < schedule->step_count; i++) {
        struct step step = schedule->steps[i];
        *kept = step;
        stage = stage->stage == step.stage ? stage : kept;
        if (step.kind != STEP_NODE) {
            kept++;
            continue;
        }
        if (check_mark(checker, rank, stage, kept) < 0)
            return -1;
        marks = digest_add(marks, (int[]){step.stage, step.same_to_all}, sizeof(int[2]));
    }
    schedule->step_count = kept - schedule->steps;
    checker->actors[rank].marks = marks;
    if (rank < hierarchy->size &&
        marks != checker->actors[hierarchy->ranks[hierarchy_host_of(hierarchy, rank)->first]].marks)
        return FAULT(checker, rank, "a host's ranks disagree on the node stages");
    return 0;
}

/* Keeps the steps of stages `first` to `end` - 1. */
static int load_actor(struct checker *checker, int rank, struct schedule *schedule, int first,
                      int end)
{
    const struct trial *trial = checker->trial;
    struct actor *actor = &checker->actors[rank];
    schedule->apart = is_apart(checker, rank);
    if (schedule_build(schedule, trial->algorithm, trial->collective, trial->hierarchy, rank,
                       trial->root) < 0)
        return error_no_memory(checker->error);
    if (trial->tamper)
        trial->tamper(schedule, rank);
    if (schedule->blocks != checker->blocks ||
        schedule->stride != profile_stride(&checker->profile))
        return FAULT(checker, rank, "ranks disagree on the blocks or the stride");
    if (schedule->scratch_blocks > checker->profile.scratch_blocks)
        return FAULT(checker, rank, "%d scratch blocks, but the profile says %d",
                     schedule->scratch_blocks, checker->profile.scratch_blocks);

    if (take_marks(checker, rank, schedule) < 0)
        return -1;
    size_t before = 0, within = 0;
    for (size_t i = 0; i < schedule->step_count; i++) {
        const struct step *step = &schedule->steps[i];
        if (first == 0 && check_step(checker, rank, schedule, step) < 0)
            return -1;
        before += step->stage < first;
        within += step->stage >= first && step->stage < end;
    }
    free(actor->steps);
    actor->steps = allocate(within, sizeof(struct step));
    if (within > 0)
        memcpy(actor->steps, schedule->steps + before, within * sizeof(struct step));
    actor->step_count = within;
    actor->next = 0;
    return 0;
}

static struct cell *cell_at(struct checker *checker, int rank, struct place place, int offset)
{
    return &checker->actors[rank].cells[place.buffer][place.block + offset];
}

/* The cell of INPUT that is this cell of OUTPUT in an in-place call, if any. */
static struct cell *shared_input(struct checker *checker, int rank, struct place place, int offset)
{
    struct actor *actor = &checker->actors[rank];
    if (place.buffer != OUTPUT || is_alltoall(checker) || is_apart(checker, rank) ||
        actor->cell_count[INPUT] == 0)
        return NULL;
    int block = block_at(checker, rank, OUTPUT, place.block + offset);
    if (has_one_part(checker, INPUT))
        return block == rank ? actor->cells[INPUT] : NULL;
    return &actor->cells[INPUT][block];
}

static int store(struct checker *checker, int rank, const struct cursor *at, expression value)
{
    struct cell *cell = cell_at(checker, rank, at->step->to, at->done);
    struct cell *input = shared_input(checker, rank, at->step->to, at->done);
    int now = checker->stage + 1;
    if (value == UNDEFINED)
        return FAULT(checker, rank, "an undefined value arrives");
    if (at->step->kind < STEP_COPY && (cell->sent == now || (input && input->sent == now)))
        return FAULT(checker, rank, "a receive writes what its stage sends");
    cell->value = value;
    if (input)
        input->value = UNDEFINED;
    return 0;
}

static expression operand(struct checker *checker, int rank, const struct cursor *at)
{
    return cell_at(checker, rank, at->step->from, at->done)->value;
}

static expression combine(struct checker *checker, expression left, expression right)
{
    if (left == UNDEFINED || right == UNDEFINED)
        return UNDEFINED;
    return expression_combine(checker->expressions, left, right);
}

static void advance(struct cursor *cursor)
{
    if (++cursor->done == cursor->step->count) {
        cursor->step++;
        cursor->done = 0;
    }
}

static bool is_waiting_for(const struct cursor *cursor, int peer)
{
    return cursor->step < cursor->end && cursor->step->kind < STEP_COPY &&
           cursor->step->peer == peer;
}

/* With uneven counts, a part in scratch takes its length from the sender and the addressee that the
 * step names. */
static bool names_another_part(const struct checker *checker, const struct cursor *at,
                               struct place place, expression value)
{
    return is_alltoall(checker) && place.buffer == SCRATCH &&
           value != expression_input(checker->expressions, at->step->block + at->done,
                                     at->step->addressee);
}

static int transfer_block(struct checker *checker, int sender, int receiver)
{
    struct cursor *send = &checker->actors[sender].sends, *at = &checker->actors[receiver].others;
    expression value = operand(checker, sender, send);
    if (!is_alltoall(checker) && send->step->block + send->done != at->step->block + at->done)
        return FAULT(checker, receiver, "a block arrives in place of another");
    if (names_another_part(checker, send, send->step->from, value))
        return FAULT(checker, sender, "a step has the length of another block");
    if (names_another_part(checker, at, at->step->to, value))
        return FAULT(checker, receiver, "a step has the length of another block");
    if (at->step->kind == STEP_RECV_REDUCE) {
        expression mine = operand(checker, receiver, at);
        value = at->step->swapped ? combine(checker, value, mine) : combine(checker, mine, value);
    }
    if (store(checker, receiver, at, value) < 0)
        return -1;
    advance(send);
    advance(at);
    return 0;
}

static void enter_stage(struct checker *checker, int rank)
{
    struct actor *actor = &checker->actors[rank];
    const struct step *step = actor->steps + actor->next, *end = actor->steps + actor->step_count;
    actor->sends.step = step;
    for (; step < end && step->stage == checker->stage && step->kind == STEP_SEND; step++)
        for (int i = 0; i < step->count; i++)
            cell_at(checker, rank, step->from, i)->sent = checker->stage + 1;
    actor->sends.end = actor->others.step = step;
    while (step < end && step->stage == checker->stage)
        step++;
    actor->others.end = step;
    actor->next = step - actor->steps;
}

static int leave_stage(struct checker *checker, int rank)
{
    struct actor *actor = &checker->actors[rank];
    struct cursor *at = &actor->others;
    if (actor->sends.step < actor->sends.end)
        return FAULT(checker, rank, "deadlock sending to %d", actor->sends.step->peer);
    for (; at->step < at->end; advance(at)) {
        if (at->step->kind < STEP_COPY)
            return FAULT(checker, rank, "deadlock receiving from %d", at->step->peer);
        if (store(checker, rank, at, operand(checker, rank, at)) < 0)
            return -1;
    }
    return 0;
}

static bool can_send(const struct checker *checker, int rank)
{
    const struct cursor *sends = &checker->actors[rank].sends;
    return sends->step < sends->end &&
           is_waiting_for(&checker->actors[sends->step->peer].others, rank);
}

static int run_stage(struct checker *checker)
{
    for (int rank = 0; rank < checker->size; rank++)
        enter_stage(checker, rank);
    for (bool moved = true; moved;) {
        moved = false;
        for (int rank = 0; rank < checker->size; rank++)
            for (; can_send(checker, rank); moved = true)
                if (transfer_block(checker, rank, checker->actors[rank].sends.step->peer) < 0)
                    return -1;
    }
    for (int rank = 0; rank < checker->size; rank++)
        if (leave_stage(checker, rank) < 0)
            return -1;
    return 0;
}

static int run_stages(struct checker *checker, struct schedule *schedule)
{
    const struct trial *trial = checker->trial;
    int stages = MAX(1, profile_stages(&checker->profile));
    if (schedule_build(schedule, trial->algorithm, trial->collective, trial->hierarchy,
                       (trial->root + 1) % checker->size, trial->root) < 0)
        return error_no_memory(checker->error);
    int window = divide_up(stages, 1 + schedule->step_count * checker->size / STEPS_IN_MEMORY);
    for (; checker->stage < stages; checker->stage++) {
        for (int rank = 0; rank < checker->size && checker->stage % window == 0; rank++)
            if (load_actor(checker, rank, schedule, checker->stage, checker->stage + window) < 0)
                return -1;
        if (run_stage(checker) < 0)
            return -1;
    }
    return 0;
}

/* What a collective that only moves data must leave in a block of OUTPUT. */
static expression moved_value(const struct checker *checker, int rank, int block)
{
    if (collective_has_root(checker->collective) && checker->collective != GATHER)
        return expression_input(checker->expressions, checker->trial->root, block);
    return expression_input(checker->expressions, block, is_alltoall(checker) ? rank : block);
}

static int check_result(struct checker *checker, int rank, int index)
{
    int block = block_at(checker, rank, OUTPUT, index);
    expression value = checker->actors[rank].cells[OUTPUT][index].value;
    if (!collective_reduces(checker->collective))
        return value == moved_value(checker, rank, block)
                   ? 0
                   : FAULT(checker, rank, "block %d is wrong", block);
    if (checker->collective == ALLREDUCE && rank > 0)
        return value == checker->actors[0].cells[OUTPUT][index].value
                   ? 0
                   : FAULT(checker, rank, "block %d differs from rank 0's", block);
    if (!expression_is_complete(checker->expressions, value, block))
        return FAULT(checker, rank, "block %d lacks or repeats a contribution", block);
    if (checker->trial->algorithm->scope == WHEN_REPRODUCIBLE &&
        !expression_is_pairwise(checker->expressions, value, block))
        return FAULT(checker, rank, "block %d is not the pairwise tree", block);
    return 0;
}

int checker_run(const struct trial *trial, struct error *error)
{
    struct checker checker = {.trial = trial,
                              .size = trial->hierarchy->size + trial->hierarchy->reducer_count,
                              .error = error};
    checker.collective = collective_scheduled_as(trial->collective);
    checker.profile = algorithm_profile(trial->algorithm, trial->collective, trial->hierarchy);
    checker.blocks =
        collective_is_vector(trial->collective) ? checker.profile.blocks : checker.size;
    checker.expressions = expressions_create(trial->hierarchy->size, checker.blocks);
    checker.actors = allocate(checker.size, sizeof *checker.actors);
    for (int rank = 0; rank < checker.size; rank++)
        create_actor(&checker, rank);

    struct schedule schedule = {0};
    int result = run_stages(&checker, &schedule);
    for (int rank = 0; rank < checker.size; rank++)
        for (int i = 0; result == 0 && i < checker.actors[rank].cell_count[OUTPUT]; i++)
            result = check_result(&checker, rank, i);

    for (int rank = 0; rank < checker.size; rank++) {
        for (enum buffer buffer = INPUT; buffer <= SCRATCH; buffer++)
            free(checker.actors[rank].cells[buffer]);
        free(checker.actors[rank].steps);
    }
    schedule_release(&schedule);
    expressions_destroy(checker.expressions);
    free(checker.actors);
    return result;
}
