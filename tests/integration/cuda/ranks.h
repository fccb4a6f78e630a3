/* Runs a function as the ranks of a job on this machine, each in a process or a thread with a GPU.
 */
#ifndef TESTS_INTEGRATION_CUDA_RANKS_H
#define TESTS_INTEGRATION_CUDA_RANKS_H

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>

#include "colltopo.h"
#include "runtime/collective.h"

#define MAX_RANKS 32

/* Hosts differ only in their names in the plan, and talk over the loopback interface. */
struct cluster {
    int ranks;
    int hosts;        /* 0 is 1 */
    bool interleaved; /* ranks are dealt to the hosts in turn, rather than in runs */
    int block_hosts;  /* hosts per block of the plan; 0 for no blocks */
    int rack_hosts;   /* hosts per NVLink rack of the stand-in; 0 for no fabric handles */
    bool one_gpu;     /* all ranks of a host use its first */
    bool as_threads;  /* one process has all ranks, each with a stream on that GPU */
    int lag_us;       /* how late each piece of work is on the stand-in GPU of the last rank */
    int seconds;      /* the time limit; 0 for the usual */
};

struct rank {
    int rank, size;
    int attempt;
    bool is_thread;
    int calls_until_failure; /* of the stand-in, within trials; 0 for never */
    ct_group *group;
    CUdevice gpu;
    CUstream stream;
};

/* Returns 0 if all ranks did, or else the first other exit status; 128 + N for signal N. The ranks
 * print on `output`. `settings` are NAME=VALUE, up to `setting_count` or a NULL. */
int ranks_run(const struct cluster *cluster, void (*body)(struct rank *), int attempt,
              const char *const *settings, int setting_count, FILE *output);

/* These two work without the group, so also after it has failed. */
void ranks_meet(void);
int ranks_allgather(void *rank, const void *mine, void *all, size_t bytes);

/* Asks a child process, so that this one can still fork ranks. 0 without a usable driver. */
int gpu_count(void);

/* A function of the stand-in driver, or NULL on a real one. */
void *standin_function(const char *name);

void rank_fail(const char *file, int line, const char *format, ...)
    __attribute__((noreturn, format(printf, 3, 4)));

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0 : rank_fail(__FILE__, __LINE__, "%s (%s)", #condition, ct_last_error()))
#define CT(call) EXPECT((call) == CT_OK)
#define CU(call)                                                                                   \
    do {                                                                                           \
        CUresult result = (call);                                                                  \
        if (result != CUDA_SUCCESS)                                                                \
            rank_fail(__FILE__, __LINE__, "%s gave CUDA error %d", #call, result);                 \
    } while (0)

#endif
