/* Accepted connections that have yet to say who they are. None can hold up another: each is read
 * only as its bytes come, and the oldest gives way when the lobby is full. */
#ifndef RUNTIME_CONTROL_CONNECT_LOBBY_H
#define RUNTIME_CONTROL_CONNECT_LOBBY_H

#include <stdbool.h>

#include "runtime/control/connect/descriptor.h"

#define LOBBY_SEATS 64
#define GREETING_LIMIT 64

struct lobby {
    size_t greeting_size;
    /* Returns whether it takes `fd`; otherwise the lobby closes it. */
    bool (*admit)(void *context, int fd, const void *greeting);
    void *context;
    int count;
    struct guest {
        int fd;
        size_t received;
        int64_t since;
        _Alignas(8) char greeting[GREETING_LIMIT];
    } guests[LOBBY_SEATS];
};

/* Accepts what waits on `listener`. Returns -1 with errno set if the process has no room for it. */
int lobby_accept(struct lobby *lobby, int listener);

void lobby_arm(const struct lobby *lobby, struct poll_set *set);

/* Reads what has come, and drops those who have been silent for too long. */
void lobby_progress(struct lobby *lobby);

void lobby_release(struct lobby *lobby);

#endif
