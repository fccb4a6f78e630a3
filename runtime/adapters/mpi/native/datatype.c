#include "runtime/adapters/mpi/native/datatype.h"

#include <limits.h>
#include <stdatomic.h>

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/native/pairs.h"

#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))

enum family {
    TEXT = 0,
    SIGNED = 1,
    UNSIGNED = 2,
    FLOATING = 4,
    COMPLEX = 8,
    BOOLEAN = 16,
    BYTES = 32,
    INTEGER = SIGNED | UNSIGNED
};

/* Searched in order, so the common ones come first. */
static const struct {
    struct mpi_constant constant;
    enum family family;
} types[] = {
    {{"double", 0x4c00080b, 0x214}, FLOATING},
    {{"int", 0x4c000405, 0x209}, SIGNED},
    {{"float", 0x4c00040a, 0x210}, FLOATING},
    {{"byte", 0x4c00010d, 0x247}, BYTES},
    {{"char", 0x4c000101, 0x243}, TEXT},
    {{"dblprec", 0x4c00081f, 0x21c}, FLOATING},
    {{"integer", 0x4c00041b, 0x219}, SIGNED},
    {{"long", 0x4c000807, 0x20a}, SIGNED},
    {{"long_long_int", 0x4c000809, 0x20b}, SIGNED},
    {{"unsigned", 0x4c000406, 0x20d}, UNSIGNED},
    {{"unsigned_long", 0x4c000808, 0x20e}, UNSIGNED},
    {{"unsigned_long_long", 0x4c000819, 0x20f}, UNSIGNED},
    {{"int64_t", 0x4c00083a, 0x258}, SIGNED},
    {{"uint64_t", 0x4c00083e, 0x259}, UNSIGNED},
    {{"int32_t", 0x4c000439, 0x250}, SIGNED},
    {{"uint32_t", 0x4c00043d, 0x251}, UNSIGNED},
    {{"real", 0x4c00041c, 0x21a}, FLOATING},
    {{"real8", 0x4c000829, 0x2da}, FLOATING},
    {{"real4", 0x4c000427, 0x2d2}, FLOATING},
    {{"integer8", 0x4c000831, 0x2d9}, SIGNED},
    {{"integer4", 0x4c000430, 0x2d1}, SIGNED},
    {{"integer2", 0x4c00022f, 0x2c9}, SIGNED},
    {{"integer1", 0x4c00012d, 0x2c1}, SIGNED},
    {{"short", 0x4c000203, 0x208}, SIGNED},
    {{"unsigned_short", 0x4c000204, 0x20c}, UNSIGNED},
    {{"signed_char", 0x4c000118, 0x244}, SIGNED},
    {{"unsigned_char", 0x4c000102, 0x245}, UNSIGNED},
    {{"int16_t", 0x4c000238, 0x248}, SIGNED},
    {{"uint16_t", 0x4c00023c, 0x249}, UNSIGNED},
    {{"int8_t", 0x4c000137, 0x240}, SIGNED},
    {{"uint8_t", 0x4c00013b, 0x241}, UNSIGNED},
    {{"aint", 0x4c000843, 0x201}, SIGNED},
    {{"count", 0x4c000845, 0x202}, SIGNED},
    {{"offset", 0x4c000844, 0x203}, SIGNED},
    {{"c_bool", 0x4c00013f, 0x238}, BOOLEAN},
    {{"cxx_bool", 0x4c000133, 0x239}, BOOLEAN},
    {{"c_float_complex", 0x4c000840, 0x212}, COMPLEX},
    {{"c_double_complex", 0x4c001041, 0x216}, COMPLEX},
    {{"cxx_cplex", 0x4c000834, 0x213}, COMPLEX},
    {{"cxx_dblcplex", 0x4c001035, 0x217}, COMPLEX},
    {{"cplex", 0x4c00081e, 0x21b}, COMPLEX},
    {{"dblcplex", 0x4c001022, 0x21d}, COMPLEX},
    {{"complex8", 0x4c000828, 0x2db}, COMPLEX},
    {{"complex16", 0x4c00102a, 0x2e3}, COMPLEX},
};

static const struct {
    struct mpi_constant constant;
    ct_op op;
    unsigned families;
} ops[] = {
    {{"op_sum", 0x58000003, 0x21}, CT_SUM, INTEGER | FLOATING | COMPLEX},
    {{"op_max", 0x58000001, 0x23}, CT_MAX, INTEGER | FLOATING},
    {{"op_min", 0x58000002, 0x22}, CT_MIN, INTEGER | FLOATING},
    {{"op_prod", 0x58000004, 0x24}, CT_PRODUCT, INTEGER | FLOATING},
    {{"op_band", 0x58000006, 0x28}, CT_AND, INTEGER | BYTES},
    {{"op_bor", 0x58000008, 0x29}, CT_OR, INTEGER | BYTES},
    {{"op_bxor", 0x5800000a, 0x2a}, CT_XOR, INTEGER | BYTES},
    {{"op_land", 0x58000005, 0x30}, CT_AND, BOOLEAN},
    {{"op_lor", 0x58000007, 0x31}, CT_OR, BOOLEAN},
    {{"op_lxor", 0x58000009, 0x32}, CT_XOR, BOOLEAN},
};

static const struct mpi_constant other_ops[] = {{"op_null", 0x18000000, 0x20},
                                                {"op_replace", 0x5800000d, 0x3c},
                                                {"op_no_op", 0x5800000e, 0x3d}};

static mpi_handle type_handles[LENGTH(types)], op_handles[LENGTH(ops)],
    other_op_handles[LENGTH(other_ops)];

void datatypes_init(void)
{
    for (int i = 0; i < LENGTH(types); i++)
        type_handles[i] = library_constant(&types[i].constant);
    for (int i = 0; i < LENGTH(ops); i++)
        op_handles[i] = library_constant(&ops[i].constant);
    for (int i = 0; i < LENGTH(other_ops); i++)
        other_op_handles[i] = library_constant(&other_ops[i]);
    pairs_init();
}

static int index_of(mpi_handle handle, const mpi_handle *handles, int count)
{
    for (int i = 0; handle && i < count; i++) {
        if (handles[i] == handle)
            return i;
    }
    return -1;
}

/* Asked on first use, since a library built without Fortran rejects the Fortran types. */
static int64_t predefined_size(int index)
{
    static _Atomic int64_t sizes[LENGTH(types)];
    int64_t size = sizes[index];
    if (!size && mpi.Type_size_x(type_handles[index], &size) == MPI_SUCCESS)
        sizes[index] = size;
    return size;
}

/* How many arguments of each kind a type's constructor took. */
struct envelope {
    int64_t ints, addresses, counts, types;
};

static struct envelope envelope_of(mpi_handle type)
{
    struct envelope wide = {0};
    int ints = 0, addresses = 0, children = 0, combiner;
    if (mpi.Type_get_envelope_c) {
        mpi.Type_get_envelope_c(type, &wide.ints, &wide.addresses, &wide.counts, &wide.types,
                                &combiner);
        return wide;
    }
    mpi.Type_get_envelope(type, &ints, &addresses, &children, &combiner);
    return (struct envelope){ints, addresses, 0, children};
}

/* A type without gaps may still visit its bytes out of order, so only predefined types, their
 * duplicates and contiguous runs count. Those alone take one type and at most one number. */
static bool keeps_order(mpi_handle type)
{
    struct envelope made = envelope_of(type);
    if (made.types == 0)
        return true;
    if (made.types > 1 || made.addresses > 0 || made.ints + made.counts > 1)
        return false;
    int number;
    int64_t address, count;
    mpi_handle child = 0;
    int status = mpi.Type_get_contents_c
                     ? mpi.Type_get_contents_c(type, made.ints, 0, made.counts, 1, &number,
                                               &address, &count, &child)
                     : mpi.Type_get_contents(type, (int)made.ints, 0, 1, &number, &address, &child);
    if (status != MPI_SUCCESS)
        return false;
    bool ordered = keeps_order(child);
    if (envelope_of(child).types > 0)
        mpi.Type_free(&child);
    return ordered;
}

int64_t datatype_plain_size(mpi_handle type)
{
    int index = index_of(type, type_handles, LENGTH(types));
    return index < 0 ? 0 : predefined_size(index);
}

bool datatype_layout(mpi_handle type, struct layout *layout)
{
    int64_t size = datatype_plain_size(type);
    if (size > 0) {
        *layout = (struct layout){.size = size, .extent = size, .gapless = true, .dense = true};
        return true;
    }
    int64_t lower_bound, span;
    if (!type || type == mpi.type_null || mpi.Type_size_x(type, &layout->size) != MPI_SUCCESS ||
        mpi.Type_get_extent(type, &lower_bound, &layout->extent) != MPI_SUCCESS ||
        mpi.Type_get_true_extent(type, &layout->first_byte, &span) != MPI_SUCCESS)
        return false;
    layout->gapless = layout->size > 0 && layout->size == layout->extent && layout->size == span &&
                      layout->first_byte == 0;
    layout->dense = layout->gapless && keeps_order(type);
    return true;
}

static bool element_type(enum family family, int64_t size, ct_type *type)
{
    static const ct_type signed_types[] = {CT_INT8, CT_INT16, CT_INT32, CT_INT64};
    static const ct_type unsigned_types[] = {CT_UINT8, CT_UINT16, CT_UINT32, CT_UINT64};
    if (family & (FLOATING | COMPLEX)) {
        *type = size == 4 ? CT_FLOAT32 : CT_FLOAT64;
        return size == 4 || size == 8;
    }
    if (size != 1 && size != 2 && size != 4 && size != 8)
        return false;
    *type = (family == SIGNED ? signed_types : unsigned_types)[__builtin_ctzll(size)];
    return true;
}

/* The library knows the language of the program's function, and the width of its counts. */
static void call_users_function(const struct user_op *own, const void *left, void *right,
                                size_t count)
{
    const struct reduction *reduction = (const struct reduction *)own;
    for (size_t done = 0; done < count; done += INT_MAX)
        mpi.Reduce_local((const char *)left + done * own->element,
                         (char *)right + done * own->element,
                         count - done < INT_MAX ? (int)(count - done) : INT_MAX,
                         reduction->mpi_type, reduction->mpi_op);
}

/* The function expects elements as they lie in memory, so those must travel as they are. */
static bool take_users_op(mpi_handle type, mpi_handle op, struct reduction *reduction)
{
    struct layout layout;
    int commutes = 0;
    if (!op || index_of(op, other_op_handles, LENGTH(other_ops)) >= 0 ||
        !datatype_layout(type, &layout) || !layout.gapless ||
        mpi.Op_commutative(op, &commutes) != MPI_SUCCESS || !commutes)
        return false;
    reduction->own = (struct user_op){layout.size, call_users_function, true, pthread_self()};
    reduction->rounds = true;
    reduction->mpi_type = type;
    reduction->mpi_op = op;
    return true;
}

bool datatype_reduction(mpi_handle type, mpi_handle op, struct reduction *reduction)
{
    int op_index = index_of(op, op_handles, LENGTH(ops));
    *reduction = (struct reduction){.type = CT_UINT8, .components = 1};
    if (op_index < 0)
        return pairs_have_op(op) ? pairs_find(type, op, reduction)
                                 : take_users_op(type, op, reduction);
    int index = index_of(type, type_handles, LENGTH(types));
    if (index < 0 || !(ops[op_index].families & types[index].family))
        return false;
    bool pairs = types[index].family == COMPLEX;
    reduction->op = ops[op_index].op;
    reduction->components = pairs ? 2 : 1;
    reduction->rounds = types[index].family & (FLOATING | COMPLEX);
    reduction->size = (int)predefined_size(index);
    return element_type(types[index].family, reduction->size >> pairs, &reduction->type);
}
