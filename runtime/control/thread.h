#ifndef RUNTIME_CONTROL_THREAD_H
#define RUNTIME_CONTROL_THREAD_H

#include <pthread.h>
#include <signal.h>
#include <string.h>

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

#endif
