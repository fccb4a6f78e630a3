#include "runtime/membership/connect/pending.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "topo/base/clock.h"

#define GREETING_TIME (60 * SECOND)

static void drop(struct pending_accepts *pending, int index)
{
    descriptor_close(&pending->callers[index].fd);
    pending->count--;
    memmove(&pending->callers[index], &pending->callers[index + 1],
            (pending->count - index) * sizeof *pending->callers);
}

static void listen_to(struct pending_accepts *pending, int index)
{
    struct caller *caller = &pending->callers[index];
    ssize_t got = recv(caller->fd, caller->greeting + caller->received,
                       pending->greeting_size - caller->received, 0);
    if (got < 0 && errno == EAGAIN && clock_now() - caller->since < GREETING_TIME)
        return;
    if (got > 0 && (caller->received += got) < pending->greeting_size)
        return;
    if (got > 0 && pending->admit(pending->context, caller->fd, caller->greeting))
        caller->fd = -1;
    drop(pending, index);
}

int pending_accept(struct pending_accepts *pending, int listener)
{
    /* Bounded, so that a flood on one listener leaves time for the caller's other work. */
    for (int turn = 0; turn < PENDING_LIMIT && listener >= 0; turn++) {
        int fd = descriptor_accept(listener);
        bool exhausted = fd < 0 && descriptor_is_shortage(errno);
        if (exhausted) {
            /* accept() wants a free descriptor even when nobody waits. */
            int cause = errno;
            bool waiting = descriptor_await(listener, POLLIN, 0) == 0;
            errno = cause;
            if (!waiting || pending->count == 0)
                return waiting ? -1 : 0;
        }
        if (fd < 0 && !exhausted)
            return 0;
        if (exhausted || pending->count == PENDING_LIMIT)
            drop(pending, 0);
        if (exhausted)
            continue;
        pending->callers[pending->count++] = (struct caller){.fd = fd, .since = clock_now()};
        listen_to(pending, pending->count - 1);
    }
    return 0;
}

void pending_arm(const struct pending_accepts *pending, struct poll_set *set)
{
    for (int i = 0; i < pending->count; i++)
        poll_set_add(set, pending->callers[i].fd, POLLIN);
}

void pending_progress(struct pending_accepts *pending)
{
    for (int i = pending->count; i-- > 0;)
        listen_to(pending, i);
}

void pending_release(struct pending_accepts *pending)
{
    while (pending->count > 0)
        drop(pending, pending->count - 1);
}
