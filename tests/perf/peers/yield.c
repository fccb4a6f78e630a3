/* MPICH polls without ever giving up its core, which costs it a time slice per message where ranks
 * outnumber cores. This gives it what mpi_yield_when_idle gives Open MPI. */
#include <sched.h>
#include <stddef.h>
#include <sys/epoll.h>

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    int ready = epoll_pwait(epfd, events, maxevents, timeout, NULL);
    if (ready == 0 && timeout == 0)
        sched_yield();
    return ready;
}
