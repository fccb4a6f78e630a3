#include "runtime/control/connect/lobby.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "topo/base/clock.h"

#define GREETING_TIME (60 * SECOND)

static void dismiss(struct lobby *lobby, int index)
{
    descriptor_close(&lobby->guests[index].fd);
    lobby->count--;
    memmove(&lobby->guests[index], &lobby->guests[index + 1],
            (lobby->count - index) * sizeof *lobby->guests);
}

static void listen_to(struct lobby *lobby, int index)
{
    struct guest *guest = &lobby->guests[index];
    ssize_t got = recv(guest->fd, guest->greeting + guest->received,
                       lobby->greeting_size - guest->received, 0);
    if (got < 0 && errno == EAGAIN && clock_now() - guest->since < GREETING_TIME)
        return;
    if (got > 0 && (guest->received += got) < lobby->greeting_size)
        return;
    if (got > 0 && lobby->admit(lobby->context, guest->fd, guest->greeting))
        guest->fd = -1;
    dismiss(lobby, index);
}

int lobby_accept(struct lobby *lobby, int listener)
{
    /* Bounded, so that a flood on one listener leaves time for the caller's other work. */
    for (int turn = 0; turn < LOBBY_SEATS && listener >= 0; turn++) {
        int fd = descriptor_accept(listener);
        bool exhausted =
            fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS);
        if (exhausted) {
            /* accept() wants a free descriptor even when nobody waits. */
            int cause = errno;
            bool waiting = descriptor_await(listener, POLLIN, 0) == 0;
            errno = cause;
            if (!waiting || lobby->count == 0)
                return waiting ? -1 : 0;
        }
        if (fd < 0 && !exhausted)
            return 0;
        if (exhausted || lobby->count == LOBBY_SEATS)
            dismiss(lobby, 0);
        if (exhausted)
            continue;
        lobby->guests[lobby->count++] = (struct guest){.fd = fd, .since = clock_now()};
        listen_to(lobby, lobby->count - 1);
    }
    return 0;
}

void lobby_arm(const struct lobby *lobby, struct poll_set *set)
{
    for (int i = 0; i < lobby->count; i++)
        poll_set_add(set, lobby->guests[i].fd, POLLIN);
}

void lobby_progress(struct lobby *lobby)
{
    for (int i = lobby->count; i-- > 0;)
        listen_to(lobby, i);
}

void lobby_release(struct lobby *lobby)
{
    while (lobby->count > 0)
        dismiss(lobby, lobby->count - 1);
}
