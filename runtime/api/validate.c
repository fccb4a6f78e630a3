#include "runtime/api/api.h"
#include "runtime/reduce/reduce.h"
#include "topo/base/array.h"

/* Beyond any address space, yet sums of such sizes cannot overflow. */
#define ELEMENT_LIMIT (SIZE_MAX >> 6)

/* The elements that this rank's buffers span. */
struct extents {
    size_t input, output;
    size_t own; /* where, in the larger, the smaller one lies in a call that is in place */
};

static size_t table_extent(const size_t *counts, const size_t *offsets, int size)
{
    size_t extent = 0;
    for (int rank = 0; rank < size; rank++) {
        if (counts[rank] > ELEMENT_LIMIT || (counts[rank] && offsets[rank] > ELEMENT_LIMIT))
            return SIZE_MAX;
        if (counts[rank])
            extent = MAX(extent, offsets[rank] + counts[rank]);
    }
    return extent;
}

static struct extents extents_of(const struct call *call, int rank, int size)
{
    size_t part = call->count, all, own = rank * part;
    if (__builtin_mul_overflow(part, (size_t)size, &all))
        all = SIZE_MAX;
    bool root = rank == call->root;
    switch (call->collective) {
    case REDUCE:
        return (struct extents){part, root ? part : 0, 0};
    case REDUCE_SCATTER:
        return (struct extents){all, part, own};
    case ALLGATHER:
        if (call->output_counts)
            return (struct extents){call->output_counts[rank],
                                    table_extent(call->output_counts, call->output_offsets, size),
                                    call->output_offsets[rank]};
        return (struct extents){part, all, own};
    case GATHER:
        return (struct extents){part, root ? all : 0, own};
    case SCATTER:
        return (struct extents){root ? all : 0, part, own};
    case ALLTOALL:
        return (struct extents){all, all, 0};
    case REDUCE_SCATTERV:
        return (struct extents){table_extent(call->input_counts, call->input_offsets, size),
                                call->input_counts[rank], call->input_offsets[rank]};
    case ALLTOALLV:
        return (struct extents){table_extent(call->input_counts, call->input_offsets, size),
                                table_extent(call->output_counts, call->output_offsets, size), 0};
    case SEND_RECV:
        return (struct extents){call->sending ? part : 0, call->sending ? 0 : part, 0};
    default:
        return (struct extents){part, part, 0};
    }
}

_Static_assert(SPARE_WORDS_A_RANK >= 2 * 3, "two parts fit");

struct part {
    uintptr_t start, end;
    bool written;
};

static int compare_parts(const void *left, const void *right)
{
    uintptr_t a = ((const struct part *)left)->start, b = ((const struct part *)right)->start;
    return (a > b) - (a < b);
}

/* Where the parts lie in ascending order, as they mostly do, no more need be done for them. */
static bool parts_ascend(const size_t *counts, const size_t *offsets, int size)
{
    size_t end = 0;
    for (int rank = 0; rank < size; rank++) {
        if (counts[rank] && offsets[rank] < end)
            return false;
        end = counts[rank] ? offsets[rank] + counts[rank] : end;
    }
    return true;
}

/* The parts of an ALLTOALLV may interleave, and those of its input may coincide. `parts` has room
 * for two a rank. */
static bool parts_overlap(const struct call *call, int size, struct part *parts)
{
    size_t element = call_element(call), count = 0;
    for (int i = 0; i < 2 * size; i++) {
        bool written = i >= size;
        size_t length = (written ? call->output_counts : call->input_counts)[i % size] * element;
        uintptr_t start =
            (uintptr_t)(written ? call->output : call->input) +
            (written ? call->output_offsets : call->input_offsets)[i % size] * element;
        if (length)
            parts[count++] = (struct part){start, start + length, written};
    }
    qsort(parts, count, sizeof *parts, compare_parts);
    uintptr_t any_end = 0, written_end = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        if (part->start < (part->written ? any_end : written_end))
            return true;
        any_end = MAX(any_end, part->end);
        written_end = part->written ? part->end : written_end;
    }
    return false;
}

static bool overlaps_badly(const struct call *call, struct extents extents, int size, void *room)
{
    size_t element = call_element(call);
    uintptr_t input = (uintptr_t)call->input, output = (uintptr_t)call->output;
    bool apart = !extents.input || !extents.output || input + extents.input * element <= output ||
                 output + extents.output * element <= input;
    if (call->collective == ALLTOALLV)
        return !(apart && parts_ascend(call->output_counts, call->output_offsets, size)) &&
               parts_overlap(call, size, room);
    if (apart)
        return false;
    if (call->collective == ALLTOALL)
        return true;
    return extents.input >= extents.output ? output != input + extents.own * element
                                           : input != output + extents.own * element;
}

ct_status api_validate(const ct_group *group, const struct call *call, void *room)
{
    const char *name = collective_name(call->collective);
    if ((unsigned)call->type >= TYPE_COUNT)
        return api_refuse("%s: there is no type %d", name, (int)call->type);
    if ((unsigned)call->op >= OP_COUNT)
        return api_refuse("%s: there is no operation %d", name, (int)call->op);
    if (type_is_floating(call->type) ? call->op >= CT_AND : call->op == CT_SCALED_SUM)
        return api_refuse("%s: %s does not apply to %s", name, op_name(call->op),
                          type_name(call->type));
    if (call->root < 0 || call->root >= group->members.size)
        return api_refuse("%s: there is no rank %d in a group of %d", name, call->root,
                          group->members.size);
    struct extents extents = extents_of(call, group->members.rank, group->members.size);
    if (extents.input > ELEMENT_LIMIT || extents.output > ELEMENT_LIMIT)
        return api_refuse("%s: the count is larger than any memory", name);
    if ((extents.input && !call->input) || (extents.output && !call->output))
        return api_refuse("%s: a buffer is NULL", name);
    if (overlaps_badly(call, extents, group->members.size, room))
        return api_refuse("%s: the buffers overlap%s", name,
                          collective_scheduled_as(call->collective) == ALLTOALL
                              ? "; it cannot run in place"
                              : ", but not as a call in place");
    return CT_OK;
}
