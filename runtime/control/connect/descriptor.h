/* Sockets that a forked child must not keep open, or peers would not see its parent die. */
#ifndef RUNTIME_CONTROL_CONNECT_DESCRIPTOR_H
#define RUNTIME_CONTROL_CONNECT_DESCRIPTOR_H

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

/* As socket() and accept(), non-blocking and closed on exec and on fork. */
int descriptor_socket(int domain, int type);
int descriptor_accept(int listener);

/* Closes `*fd` and sets it to -1. Accepts -1. */
void descriptor_close(int *fd);

/* Move exactly `bytes` by `deadline` (clock_now(); INT64_MAX for none). Return 0, or -1 with errno
 * set: ETIMEDOUT, or ECONNRESET at end of file. They never raise SIGPIPE. */
int descriptor_write(int fd, const void *data, size_t bytes, int64_t deadline);
int descriptor_read(int fd, void *data, size_t bytes, int64_t deadline);
int descriptor_await(int fd, short events, int64_t deadline);

/* Pass a descriptor over a UNIX socket. The receiver owns its copy; -1 with errno on failure. */
int descriptor_send_fd(int socket, int fd, int64_t deadline);
int descriptor_receive_fd(int socket, int64_t deadline);

/* Connects `fd` by `deadline`. Gives up with ECANCELED once `cancel`, if not -1, is readable. */
int descriptor_connect(int fd, const void *address, size_t length, int64_t deadline, int cancel);

/* Listens on TCP port `wanted` of `address` (in host byte order), or for 0 on an ephemeral one. */
int descriptor_listen(uint32_t address, uint16_t wanted, uint16_t *port);

/* strerror(), with the way out where the cause is a limit. */
const char *descriptor_strerror(int cause);

/* An eventfd as a flag that poll() can wait for. */
int event_create(void);
void event_raise(int event);
void event_clear(int event);

/* What a sleeping thread waits for. */
struct poll_set {
    struct pollfd *items;
    size_t count, capacity;
};

/* Without memory the descriptor is left out; sleeps are bounded, so that only costs time. */
void poll_set_add(struct poll_set *set, int fd, short events);

/* Sleeps until something in the set is ready, for at most `timeout` nanoseconds. */
void poll_set_wait(struct poll_set *set, int64_t timeout);

#endif
