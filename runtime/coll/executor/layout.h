/* Where a schedule's blocks are in memory, for one call. */
#ifndef RUNTIME_COLL_EXECUTOR_LAYOUT_H
#define RUNTIME_COLL_EXECUTOR_LAYOUT_H

#include "runtime/call.h"
#include "runtime/coll/executor/program.h"
#include "runtime/reduce/reduce.h"
#include "topo/base/array.h"

struct layout {
    const struct call *call;
    const int *local_of;
    size_t element;
    bool vector;
    bool contiguous; /* a step's blocks are one piece */
    size_t blocks;
    size_t segment; /* in elements */
    int64_t segments;
    char *scratch;
    size_t slots, slot_bytes;
};

/* All but `scratch`, which must then have room for slots x slot_bytes. */
static inline struct layout layout_of(const struct call *call, const struct program *program,
                                      size_t segment, const struct hierarchy *hierarchy)
{
    struct layout layout = {.call = call,
                            .local_of = hierarchy->local_of,
                            .element = call_element(call),
                            .vector = collective_is_vector(call->collective),
                            .blocks = MAX(program->blocks, 1),
                            .segment = MIN(segment, call->count)};
    layout.segments = call->count ? howmany(call->count, layout.segment) : 0;
    layout.contiguous = layout.vector || (layout.segments == 1 && !call_is_uneven(call));
    size_t block = layout.vector ? howmany(layout.segment, layout.blocks) : layout.segment;
    layout.slots = MIN(program->slots, MAX(layout.segments, 1));
    layout.slot_bytes = program->scratch_blocks * block * layout.element;
    return layout;
}

/* A step covers one contiguous piece, or one piece of each of its parts. */
static inline int layout_pieces(const struct layout *layout, const struct step *step)
{
    return layout->contiguous ? 1 : step->count;
}

static inline size_t layout_span(const struct layout *layout, size_t total, int64_t segment)
{
    size_t start = segment * layout->segment;
    return start < total ? MIN(total - start, layout->segment) : 0;
}

static inline size_t layout_uneven_part(const struct layout *layout, const struct step *step,
                                        int piece)
{
    const struct call *call = layout->call;
    struct place place = step->kind == STEP_SEND ? step->from : step->to;
    if (place.buffer == SCRATCH)
        return call
            ->host_counts[layout->local_of[step->block + piece] * layout->blocks + step->addressee];
    return (place.buffer == INPUT ? call->input_counts : call->output_counts)[place.block + piece];
}

static inline size_t layout_bytes(const struct layout *layout, const struct step *step, int piece,
                                  int64_t segment)
{
    const struct call *call = layout->call;
    size_t total = call->count;
    if (call_shared_counts(call))
        total = call_shared_counts(call)[step->block + piece];
    else if (call->collective == ALLTOALLV)
        total = layout_uneven_part(layout, step, piece);
    size_t span = layout_span(layout, total, segment);
    if (!layout->vector)
        return span * layout->element * (layout->contiguous ? step->count : 1);
    size_t block = howmany(span, layout->blocks);
    return (MIN((step->block + step->count) * block, span) - MIN(step->block * block, span)) *
           layout->element;
}

static inline char *layout_address(const struct layout *layout, struct place place, int piece,
                                   int64_t segment)
{
    const struct call *call = layout->call;
    size_t index = place.block + piece, block = layout->segment;
    if (layout->vector)
        block = howmany(layout_span(layout, call->count, segment), layout->blocks);
    if (place.buffer == SCRATCH)
        return layout->scratch + segment % layout->slots * layout->slot_bytes +
               index * block * layout->element;
    const size_t *offsets = place.buffer == INPUT ? call->input_offsets : call->output_offsets;
    size_t start = offsets ? offsets[index] : index * (layout->vector ? block : call->count);
    char *base = place.buffer == INPUT ? (char *)call->input : call->output;
    return base + (start + segment * layout->segment) * layout->element;
}

#endif
