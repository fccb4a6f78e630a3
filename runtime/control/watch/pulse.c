#include "runtime/control/watch/pulse.h"

#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "runtime/control/connect/descriptor.h"

#define HEADER_SIZE offsetof(struct pulse, reason)
#define BACKLOG_LIMIT 2048

static bool is_sound(const struct pulse *pulse, int size)
{
    if (pulse->kind >= PULSE_KIND_COUNT || pulse->text_length >= sizeof pulse->reason.text ||
        pulse->rank >= size)
        return false;
    if (pulse->kind == PULSE_FAILURE)
        return pulse->rank >= -1 && pulse->status > CT_ERROR_ARGUMENT &&
               pulse->status <= CT_ERROR_UNSUPPORTED;
    return pulse->rank >= 0;
}

enum pulse_result pulse_read(struct pulse_wire *wire, int size)
{
    struct pulse *pulse = &wire->incoming;
    for (;;) {
        size_t length = HEADER_SIZE;
        if (wire->received >= HEADER_SIZE) {
            if (!is_sound(pulse, size))
                return PULSE_CLOSED;
            length += pulse->text_length;
        }
        if (wire->received == length)
            break;
        ssize_t got = recv(wire->fd, (char *)pulse + wire->received, length - wire->received, 0);
        if (got < 0 && errno == EAGAIN)
            return PULSE_NONE;
        if (got <= 0)
            return got == 0 || errno == ECONNRESET ? PULSE_CLOSED : PULSE_UNREACHABLE;
        wire->received += got;
    }
    pulse->reason.text[pulse->text_length] = '\0';
    wire->received = 0;
    return PULSE_READ;
}

void pulse_write(struct pulse_wire *wire, const struct pulse *pulse)
{
    int backlog = 0;
    if (wire->fd < 0 || (pulse->kind == PULSE_BEAT && ioctl(wire->fd, SIOCOUTQ, &backlog) == 0 &&
                         backlog > BACKLOG_LIMIT))
        return;
    /* The reader learns of a reset from the end of the stream. A timeout it would mistake for one.
     */
    if (descriptor_write(wire->fd, pulse, HEADER_SIZE + pulse->text_length, 0) < 0 &&
        errno != EPIPE && errno != ECONNRESET)
        descriptor_close(&wire->fd);
}
