/* Runs another program and collects its output, within a time limit. It is safe in a process that
 * has threads, blocked signals and descriptors of its own, as srun and slurmstepd do. */
#ifndef LAUNCHER_SLURM_CHILD_H
#define LAUNCHER_SLURM_CHILD_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "topo/base/error.h"

#define CHILD_MAX_ARGUMENTS 48

/* A command line. Start from {0}. */
struct arguments {
    int count;
    bool failed; /* it is full, or memory ran out */
    char *items[CHILD_MAX_ARGUMENTS + 1];
};

void arguments_add(struct arguments *arguments, const char *format, ...) PRINTF_LIKE(2, 3);
void arguments_clear(struct arguments *arguments);

struct child_user {
    uid_t uid;
    gid_t gid;
};

struct child_setup {
    const struct arguments *arguments; /* the first is a path */
    char *const *environment;          /* NULL for ours */
    /* Variables that are not passed on, beside LD_PRELOAD. May be NULL. */
    bool (*withhold)(const char *variable);
    const char *input;             /* all of its stdin; NULL for none */
    bool merge_errors;             /* its stderr is collected too */
    const struct child_user *user; /* for root to run it as; NULL for ourselves */
    bool until_stopped; /* its stdin stays open until child_stop(), and Ctrl-C does not reach it */
};

/* Start from {0}. */
struct child {
    pid_t pid;
    bool reaped;
    int input, output;
    char *text; /* the output so far, followed by a NUL */
    size_t length, capacity;
};

/* Set from a signal handler, it makes child_collect() give up. */
extern volatile sig_atomic_t child_interrupted;

/* The child is killed if the calling thread ends first. */
int child_start(struct child *child, const struct child_setup *setup, struct error *error);

/* Waits for more output. Returns 1, or 0 at its end. What is there is read even after `deadline`.
 */
int child_read(struct child *child, int64_t deadline, struct error *error);

/* Reads until the child closes its output. After a failure, `text` has what came before it. */
int child_collect(struct child *child, int64_t time_limit, struct error *error);

/* After child_collect(): the signal that killed the child, or 0. */
int child_fatal_signal(struct child *child);

/* Closes its stdin, and gives it this long to end by itself. */
void child_finish(struct child *child, int64_t time_limit);

/* Kills the child if it still runs, and frees everything. */
void child_stop(struct child *child);

#endif
