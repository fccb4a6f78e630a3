#include "runtime/adapters/mpi/native/pairs.h"

#include "runtime/adapters/mpi/native/library.h"
#include "topo/base/array.h"

/* Of equal values, the one with the lower index wins. */
#define KERNEL(name, value_type, index_type, beats)                                                \
    static void name(const struct user_op *op, const void *left, void *right, size_t count)        \
    {                                                                                              \
        const struct __attribute__((packed, may_alias)) pair {                                     \
            value_type value;                                                                      \
            index_type index;                                                                      \
        } *from = left;                                                                            \
        (void)op;                                                                                  \
        for (struct pair *to = right; count-- > 0; from++, to++)                                   \
            if (from->value beats to->value ||                                                     \
                (from->value == to->value && from->index < to->index))                             \
                *to = *from;                                                                       \
    }

#define PAIR(value, index)                                                                         \
    KERNEL(least_##value##_##index, value, index, <) KERNEL(most_##value##_##index, value, index, >)

/* clang-format off */
PAIR(double, int) PAIR(float, int) PAIR(long, int) PAIR(int, int) PAIR(short, int)
PAIR(double, double) PAIR(float, float)
/* clang-format on */

#define OF(value, index)                                                                           \
    sizeof(value) + sizeof(index), (value)0.5 != 0,                                                \
    {                                                                                              \
        least_##value##_##index, most_##value##_##index                                            \
    }

        static const struct {
    struct mpi_constant constant;
    int64_t size;
    bool floating;
    void (*kernels[2])(const struct user_op *, const void *, void *, size_t);
} pairs[] = {
    {{"double_int", 0x8c000001, 0x229}, OF(double, int)},
    {{"float_int", 0x8c000000, 0x228}, OF(float, int)},
    {{"long_int", 0x8c000002, 0x22a}, OF(long, int)},
    {{"2int", 0x4c000816, 0x22b}, OF(int, int)},
    {{"short_int", 0x8c000003, 0x22c}, OF(short, int)},
    {{"2integer", 0x4c000820, 0x232}, OF(int, int)},
    {{"2dblprec", 0x4c001023, 0x231}, OF(double, double)},
    {{"2real", 0x4c000821, 0x230}, OF(float, float)},
};

static mpi_handle pair_handles[ARRAY_LENGTH(pairs)], minloc, maxloc;

void pairs_init(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(pairs); i++)
        pair_handles[i] = library_constant(&pairs[i].constant);
    minloc = library_constant(&(struct mpi_constant){"op_minloc", 0x5800000b, 0x38});
    maxloc = library_constant(&(struct mpi_constant){"op_maxloc", 0x5800000c, 0x39});
}

bool pairs_have_op(mpi_handle op)
{
    return op && (op == minloc || op == maxloc);
}

bool pairs_find(mpi_handle type, mpi_handle op, struct reduction *reduction)
{
    size_t i = 0;
    int64_t size = 0;
    while (i < ARRAY_LENGTH(pairs) && pair_handles[i] != type)
        i++;
    /* A library may have been built for a Fortran with other sizes. */
    if (!type || i == ARRAY_LENGTH(pairs) || mpi.Type_size_x(type, &size) != MPI_SUCCESS ||
        size != pairs[i].size)
        return false;
    reduction->own = (struct user_op){.element = size, .combine = pairs[i].kernels[op == maxloc]};
    reduction->rounds = pairs[i].floating; /* libraries differ about NaNs */
    return true;
}
