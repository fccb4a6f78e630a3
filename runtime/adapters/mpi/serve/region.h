/* One buffer of a call, as the run of bytes that the runtime sees. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_REGION_H
#define RUNTIME_ADAPTERS_MPI_SERVE_REGION_H

#include "runtime/adapters/mpi/native/datatype.h"
#include "runtime/adapters/mpi/native/local.h"

struct region {
    struct mpi_side side;
    struct layout layout;
    int64_t stride; /* elements from one part to the next, if that is more than their count */
    bool on_gpu;    /* so only the library may touch it */
    int parts;      /* 0 where this rank has no such buffer */
    bool wide;      /* as in struct mpi_call */
    size_t bytes;   /* of all parts */
    char *start;    /* the program's lowest byte */
    size_t span;    /* from there to its highest, if the layout is dense */
    char *copy;     /* the parts one after another, if the runtime cannot use the buffer itself */
};

/* Completes a region whose side, parts and width are set. False for invalid arguments. */
bool region_measure(struct region *region);

/* Between the program's buffer and the copy. Returns what local_convert() does. */
int region_convert(const struct region *region, enum direction direction, mpi_handle comm);

/* For a region with arrays: each part's bytes and its offset from region_data(). */
void region_list_parts(const struct region *region, size_t *bytes, size_t *offsets);

/* Whether the runtime can use the program's buffer as it is. */
static inline bool region_is_plain(const struct region *region)
{
    return !region->bytes || (region->layout.dense && !region->stride && !region->on_gpu);
}

/* Where one part starts. */
uintptr_t region_part_address(const struct region *region, int part);

static inline char *region_data(const struct region *region)
{
    return region->copy ? region->copy : region->start;
}

#endif
