/* Random datatypes, operations and buffers for differential.c. */
#ifndef TESTS_INTEGRATION_MPI_PROGRAMS_CASES_H
#define TESTS_INTEGRATION_MPI_PROGRAMS_CASES_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) (int)(sizeof(array) / sizeof *(array))

struct test {
    uint64_t shared, own; /* random states: alike on all ranks, and this rank's */
    MPI_Comm comm;
    int rank, size, root, count, form;
    bool in_place, large;
    char note[96];
    struct {
        unsigned char *memory;
        size_t bytes;
        MPI_Datatype made;
    } held[2];
    int held_count;
};

struct reduction {
    MPI_Datatype type;
    MPI_Op op;
    char family;
};

struct buffer {
    char *data;
    MPI_Datatype type;
    MPI_Aint extent;
    int per_quad; /* elements that hold four ints */
};

int pick(uint64_t *state, int limit);
struct reduction pick_reduction(struct test *test);

/* Small whole numbers, so that no result depends on the order of operations. */
struct buffer make_operands(struct test *test, struct reduction reduction, int count);

/* Room for 4 x `quads` ints, described by a datatype of this rank's own choosing. */
struct buffer make_quads(struct test *test, int quads);

/* Of all buffers made for this case, with their gaps and margins. */
uint64_t digest_and_free(struct test *test);

#endif
