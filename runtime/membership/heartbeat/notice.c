#include "runtime/membership/heartbeat/notice.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "topo/base/array.h"

int backlog_add(struct backlog *backlog, const void *data, size_t bytes)
{
    if (ARRAY_RESERVE(&backlog->data, &backlog->capacity, backlog->count + bytes) < 0)
        return -1;
    memcpy(backlog->data + backlog->count, data, bytes);
    backlog->count += bytes;
    return 0;
}

static bool is_sound(const struct notice *notice)
{
    if (notice->kind >= NOTICE_KIND_COUNT || notice->text_length >= sizeof notice->reason.text)
        return false;
    if (notice->kind == NOTICE_FAILURE)
        return notice->rank >= -1 && notice->status > CT_ERROR_ARGUMENT &&
               notice->status <= CT_ERROR_UNSUPPORTED;
    return notice->rank >= 0;
}

enum notice_result notice_read(struct notice_link *link)
{
    struct notice *notice = &link->incoming;
    for (;;) {
        size_t length = NOTICE_HEADER_SIZE;
        if (link->received >= NOTICE_HEADER_SIZE) {
            if (!is_sound(notice))
                return NOTICE_CLOSED;
            length += notice->text_length;
        }
        if (link->received == length)
            break;
        ssize_t got = recv(link->fd, (char *)notice + link->received, length - link->received, 0);
        if (got < 0 && errno == EAGAIN)
            return NOTICE_NONE;
        if (got == 0 || (got < 0 && errno == ECONNRESET))
            return NOTICE_CLOSED;
        if (got < 0)
            return errno == ECONNREFUSED ? NOTICE_REFUSED : NOTICE_UNREACHABLE;
        link->received += got;
    }
    notice->reason.text[notice->text_length] = '\0';
    link->received = 0;
    return NOTICE_READ;
}

void notice_flush(struct notice_link *link)
{
    struct backlog *out = &link->outgoing;
    /* A write would take a failed socket's error, and the reader would mistake the end of the
     * stream for the peer's. */
    struct pollfd state = {.fd = link->fd, .events = POLLOUT};
    if (out->count == 0 || poll(&state, 1, 0) < 1 || state.revents != POLLOUT)
        return;
    ssize_t sent = send(link->fd, out->data, out->count, MSG_NOSIGNAL);
    if (sent > 0)
        memmove(out->data, out->data + sent, out->count -= sent);
}
