#include "cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARGIN 64

int pick(uint64_t *state, int limit)
{
    uint64_t mixed = *state += 0x9e3779b97f4a7c15;
    for (int round = 0; round < 2; round++)
        mixed = (mixed ^ mixed >> 31) * 0xd6e8feb86659fd93;
    return (int)((mixed >> 32) % limit);
}

static char *hold(struct test *test, size_t bytes, MPI_Datatype made)
{
    bytes += 2 * MARGIN;
    unsigned char *memory = malloc(bytes);
    uint32_t noise = pick(&test->own, 1 << 30);
    for (size_t i = 0; i < bytes; i++)
        memory[i] = (noise = noise * 69069 + 1) >> 24;
    test->held[test->held_count].memory = memory;
    test->held[test->held_count].bytes = bytes;
    test->held[test->held_count++].made = made;
    return (char *)memory + MARGIN;
}

uint64_t digest_and_free(struct test *test)
{
    uint64_t digest = 1;
    for (int i = 0; i < test->held_count; i++) {
        for (size_t at = 0; at < test->held[i].bytes; at++)
            digest = (digest + test->held[i].memory[at]) * 0x9e3779b97f4a7c15;
        free(test->held[i].memory);
        if (test->held[i].made != MPI_DATATYPE_NULL)
            MPI_Type_free(&test->held[i].made);
    }
    test->held_count = 0;
    return digest;
}

/* Associative, but not commutative. */
static void keep_first_nonzero(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++) {
        if (((int *)left)[i])
            ((int *)right)[i] = ((int *)left)[i];
    }
}

/* Commutative, on elements of three ints, which no power of two holds a whole number of. */
static void add_triples(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < 3 * *count; i++)
        ((int *)right)[i] += ((int *)left)[i] + i % 3;
}

/* Families: signed and unsigned integers (capitals: without the logical operations), floating,
 * complex, bool, byte, pairs, and those for the two own operations. Open MPI takes MPI_OFFSET for
 * unsigned, so it gets no negative values. */
struct reduction pick_reduction(struct test *test)
{
    static MPI_Op own_op, commutative_op;
    static MPI_Datatype triple;
    if (!own_op) {
        MPI_Op_create(keep_first_nonzero, 0, &own_op);
        MPI_Op_create(add_triples, 1, &commutative_op);
        MPI_Type_contiguous(3, MPI_INT, &triple);
        MPI_Type_set_name(triple, "triple");
        MPI_Type_commit(&triple);
    }
    const struct {
        char family;
        MPI_Datatype type;
    } types[] = {
#define T(family, name) {family, MPI_##name}
        T('s', SIGNED_CHAR),
        T('s', SHORT),
        T('s', INT),
        T('s', LONG),
        T('s', LONG_LONG),
        T('s', INT8_T),
        T('s', INT16_T),
        T('s', INT32_T),
        T('s', INT64_T),
        T('S', AINT),
        T('U', OFFSET),
        T('S', COUNT),
        T('S', INTEGER),
        T('S', INTEGER1),
        T('S', INTEGER2),
        T('S', INTEGER4),
        T('S', INTEGER8),
        T('u', UNSIGNED_CHAR),
        T('u', UNSIGNED_SHORT),
        T('u', UNSIGNED),
        T('u', UNSIGNED_LONG),
        T('u', UNSIGNED_LONG_LONG),
        T('u', UINT8_T),
        T('u', UINT16_T),
        T('u', UINT32_T),
        T('u', UINT64_T),
        T('f', FLOAT),
        T('f', DOUBLE),
        T('f', REAL),
        T('f', REAL4),
        T('f', REAL8),
        T('f', DOUBLE_PRECISION),
        T('c', C_FLOAT_COMPLEX),
        T('c', C_DOUBLE_COMPLEX),
        T('c', COMPLEX),
        T('c', DOUBLE_COMPLEX),
        T('c', COMPLEX8),
        T('c', COMPLEX16),
        T('b', C_BOOL),
        T('y', BYTE),
        T('p', 2INT),
        T('p', 2INTEGER),
        T('P', 2REAL),
        T('P', 2DOUBLE_PRECISION),
        T('m', DOUBLE_INT),
        T('m', FLOAT_INT),
        T('M', LONG_INT),
        T('M', SHORT_INT),
        T('o', INT),
        {'t', triple},
        {'t', triple},
        {'t', triple},
    };
    const struct {
        const char *name, *families;
        MPI_Op op;
    } ops[] = {
#define O(name, families) {#name, families, MPI_##name}
        O(SUM, "sSuUfc"),     O(PROD, "sSuUfc"),
        O(MIN, "sSuUf"),      O(MAX, "sSuUf"),
        O(BAND, "sSuUy"),     O(BOR, "sSuUy"),
        O(BXOR, "sSuUy"),     O(LAND, "sb"),
        O(LOR, "sb"),         O(LXOR, "b"),
        O(MAXLOC, "pPmM"),    O(MINLOC, "pPmM"),
        {"own", "o", own_op}, {"commutative", "t", commutative_op},
    };
    int type = pick(&test->shared, LENGTH(types)), op;
    do
        op = pick(&test->shared, LENGTH(ops));
    while (!strchr(ops[op].families, types[type].family));
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(types[type].type, name, &length);
    snprintf(test->note, sizeof test->note, " %.40s %s", name, ops[op].name);
    return (struct reduction){types[type].type, ops[op].op, types[type].family};
}

static void store(char *at, int bytes, bool floating, int64_t value)
{
    float single = (float)value;
    double twice = (double)value;
    memcpy(at, !floating ? (void *)&value : bytes == 4 ? (void *)&single : (void *)&twice, bytes);
}

/* A value and an int, with padding that stays random. */
static struct buffer make_mixed_pairs(struct test *test, struct reduction reduction, int count,
                                      int size)
{
    MPI_Aint lower_bound, extent;
    MPI_Type_get_extent(reduction.type, &lower_bound, &extent);
    char *data = hold(test, (size_t)count * extent, MPI_DATATYPE_NULL);
    for (char *pair = data; pair < data + count * extent; pair += extent) {
        store(pair, size - (int)sizeof(int), reduction.family == 'm', pick(&test->own, 5) - 2);
        store(pair + extent / 2, sizeof(int), false, pick(&test->own, 100));
    }
    return (struct buffer){.data = data, .type = reduction.type, .extent = extent};
}

struct buffer make_operands(struct test *test, struct reduction reduction, int count)
{
    int size, lanes = strchr("cpP", reduction.family) ? 2 : reduction.family == 't' ? 3 : 1;
    MPI_Type_size(reduction.type, &size);
    if (strchr("mM", reduction.family))
        return make_mixed_pairs(test, reduction, count, size);
    char *data = hold(test, (size_t)count * size, MPI_DATATYPE_NULL);
    bool floating = strchr("fcP", reduction.family), signs = strchr("sSf", reduction.family);
    /* Mostly ones, so that products stay in range: libraries differ on overflow. */
    int limit = reduction.op == MPI_PROD ? 2 : reduction.family == 'b' ? 2 : 7;
    for (int i = 0; i < count * lanes; i++) {
        int value = pick(&test->own, limit);
        if (reduction.op == MPI_PROD)
            value = reduction.family == 'c' && i % 2 ? 0 : value && test->rank < 6 ? 2 : 1;
        store(data + (size_t)i * size / lanes, size / lanes, floating,
              signs && pick(&test->own, 2) ? -value : value);
    }
    return (struct buffer){.data = data, .type = reduction.type, .extent = size};
}

enum shape {
    PLAIN,
    PAIRS,
    CONTIGUOUS,
    STRIDED,
    SHUFFLED,        /* no gaps, but out of order */
    NESTED_SHUFFLED, /* the same inside a contiguous type */
    PADDED,
    ABSOLUTE, /* for MPI_BOTTOM */
    SHAPES
};

static MPI_Datatype make_type(enum shape shape, char *data)
{
    MPI_Datatype type, inner;
    MPI_Aint address;
    if (shape == CONTIGUOUS) {
        MPI_Type_contiguous(4, MPI_INT, &type);
    } else if (shape == STRIDED) {
        MPI_Type_vector(2, 2, 3, MPI_INT, &type);
    } else if (shape == SHUFFLED) {
        MPI_Type_create_indexed_block(4, 1, (int[]){2, 0, 3, 1}, MPI_INT, &type);
    } else if (shape == NESTED_SHUFFLED) {
        MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &inner);
        MPI_Type_contiguous(2, inner, &type);
        MPI_Type_free(&inner);
    } else if (shape == PADDED) {
        MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    } else {
        MPI_Get_address(data, &address);
        MPI_Type_create_hindexed_block(1, 4, &address, MPI_INT, &type);
    }
    MPI_Type_commit(&type);
    return type;
}

struct buffer make_quads(struct test *test, int quads)
{
    enum shape shape = pick(&test->own, 2) ? PLAIN : pick(&test->own, SHAPES);
    struct buffer buffer = {.type = shape == PAIRS ? MPI_2INT : MPI_INT};
    buffer.per_quad = shape == PLAIN || shape == PADDED ? 4 : shape == PAIRS ? 2 : 1;
    buffer.data = hold(test, (size_t)quads * 8 * sizeof(int), MPI_DATATYPE_NULL);
    if (shape > PAIRS)
        test->held[test->held_count - 1].made = buffer.type = make_type(shape, buffer.data);
    if (shape == ABSOLUTE)
        buffer.data = MPI_BOTTOM;
    MPI_Aint lower_bound;
    MPI_Type_get_extent(buffer.type, &lower_bound, &buffer.extent);
    return buffer;
}
