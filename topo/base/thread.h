#ifndef TOPO_BASE_THREAD_H
#define TOPO_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "topo/base/clock.h"
#include "topo/base/error.h"

/* Starts a thread that never takes one of the program's signals. */
static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *argument, struct error *error)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int result = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (result != 0)
        return error_set(error, "cannot start a thread: %s", strerror(result));
    pthread_setname_np(*thread, name);
    return 0;
}

/* Waits for `condition`, until clock_now() reaches `deadline` at the latest. */
static inline void condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock,
                                  int64_t deadline)
{
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC,
                           &(struct timespec){deadline / SECOND, deadline % SECOND});
}

#endif
