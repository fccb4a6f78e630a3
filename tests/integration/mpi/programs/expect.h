#ifndef TESTS_INTEGRATION_MPI_PROGRAMS_EXPECT_H
#define TESTS_INTEGRATION_MPI_PROGRAMS_EXPECT_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);              \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

struct scenario {
    const char *name;
    void (*run)(void);
};

#define S(name)                                                                                    \
    {                                                                                              \
#name, name                                                                                \
    }

/* The list ends with an empty entry. */
static inline void run_scenario(const struct scenario *scenario, const char *name)
{
    while (strcmp(scenario->name, name) != 0)
        EXPECT((++scenario)->name);
    scenario->run();
}

static inline void expect_sum(MPI_Comm comm)
{
    int rank, size, sum = -1;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    EXPECT(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
    EXPECT(sum == size * (size - 1) / 2);
}

#endif
