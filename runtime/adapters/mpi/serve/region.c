#include "runtime/adapters/mpi/serve/region.h"

#include <limits.h>
#include <string.h>

static int64_t part_count(const struct region *region, int part)
{
    const struct mpi_side *side = &region->side;
    return side->counts ? array_item(side->counts, region->wide, part) : side->count;
}

/* In integers, since the buffer may be MPI_BOTTOM, which is a null pointer. */
uintptr_t region_part_address(const struct region *region, int part)
{
    const struct mpi_side *side = &region->side;
    int64_t offset = side->counts ? array_item(side->offsets, region->wide, part)
                                  : part * (region->stride ? region->stride : side->count);
    return (uintptr_t)side->buffer + (uintptr_t)offset * (uintptr_t)region->layout.extent;
}

static bool count_elements(const struct region *region, int64_t *total)
{
    if (!region->side.counts)
        return region->side.count >= 0 &&
               !__builtin_mul_overflow(region->side.count, region->parts, total);
    *total = 0;
    for (int part = 0; part < region->parts; part++) {
        int64_t count = part_count(region, part);
        if (count < 0 || __builtin_add_overflow(*total, count, total))
            return false;
    }
    return true;
}

static void find_bounds(struct region *region)
{
    uintptr_t low = (uintptr_t)region->side.buffer, high = low + region->bytes;
    if (region->side.counts) {
        low = UINTPTR_MAX;
        high = 0;
        for (int part = 0; part < region->parts; part++) {
            uintptr_t start = region_part_address(region, part);
            uintptr_t end = start + part_count(region, part) * region->layout.size;
            low = end > start && start < low ? start : low;
            high = end > start && end > high ? end : high;
        }
    }
    region->start = (char *)(low + region->layout.first_byte);
    region->span = high - low;
}

bool region_measure(struct region *region)
{
    int64_t elements = 0;
    if (region->parts && !count_elements(region, &elements))
        return false;
    /* Libraries let an empty buffer have any type and address. */
    if (elements == 0)
        return true;
    if (!datatype_layout(region->side.type, &region->layout) ||
        __builtin_mul_overflow(elements, region->layout.size, &region->bytes))
        return false;
    if (region->bytes == 0)
        return true;
    find_bounds(region);
    return region->start != NULL;
}

int region_convert(const struct region *region, enum direction direction, mpi_handle comm)
{
    /* Equal parts follow each other, and can go in one piece. */
    bool whole = !region->side.counts && !region->stride && region->bytes <= INT_MAX;
    char *packed = region->copy;
    int status = 0;
    for (int part = 0; part < (whole ? 1 : region->parts) && !status; part++) {
        int64_t count = part_count(region, part) * (whole ? region->parts : 1);
        size_t bytes = count * region->layout.size;
        char *typed = (char *)region_part_address(region, part);
        if (bytes && region->layout.dense && !region->on_gpu)
            memcpy(direction == PACK ? packed : typed, direction == PACK ? typed : packed, bytes);
        else if (bytes)
            status = local_convert(
                direction,
                &(struct mpi_side){.buffer = typed, .count = count, .type = region->side.type},
                region->on_gpu, packed, bytes, comm);
        packed += bytes;
    }
    return status;
}

void region_list_parts(const struct region *region, size_t *bytes, size_t *offsets)
{
    size_t packed = 0;
    for (int part = 0; part < region->parts; part++) {
        bytes[part] = part_count(region, part) * region->layout.size;
        if (region->copy || bytes[part] == 0)
            offsets[part] = region->copy ? packed : 0;
        else
            offsets[part] = region_part_address(region, part) - (uintptr_t)region->start;
        packed += bytes[part];
    }
}
