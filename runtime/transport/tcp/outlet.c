#include "runtime/transport/tcp/outlet.h"

#include <errno.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include "topo/base/array.h"
#include "topo/base/clock.h"

static struct tcp_info info_of(const struct outlet *outlet)
{
    struct tcp_info info = {0};
    if (outlet->fd >= 0)
        getsockopt(outlet->fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

void outlet_meter(const struct outlet *outlet, struct link_meter *meter)
{
    struct tcp_info info = info_of(outlet);
    meter->bytes = outlet->bytes + info.tcpi_bytes_acked;
    meter->busy_ns = outlet->busy_ns + (info.tcpi_busy_time - info.tcpi_rwnd_limited) * MICROSECOND;
}

void outlet_close(struct outlet *outlet)
{
    struct link_meter meter;
    outlet_meter(outlet, &meter);
    descriptor_close(&outlet->fd);
    *outlet = (struct outlet){.fd = -1, .bytes = meter.bytes, .busy_ns = meter.busy_ns};
}

int outlet_read(struct outlet *outlet, uint64_t *acknowledged)
{
    uint64_t numbers[WINDOW];
    for (size_t length = sizeof numbers; outlet->fd >= 0 && length == sizeof numbers;) {
        length = outlet->reply_length;
        memcpy(numbers, outlet->reply, length);
        ssize_t got = recv(outlet->fd, (char *)numbers + length, sizeof numbers - length, 0);
        if (got <= 0)
            return got < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : -1;
        length += got;
        size_t whole = length / sizeof *numbers;
        if (whole > 0)
            *acknowledged = MAX(*acknowledged, numbers[whole - 1]);
        outlet->reply_length = length % sizeof *numbers;
        memcpy(outlet->reply, numbers + whole, outlet->reply_length);
    }
    return 0;
}

int64_t outlet_silence(struct outlet *outlet, int64_t now)
{
    struct tcp_info info = info_of(outlet);
    if (info.tcpi_unacked == 0 && info.tcpi_probes == 0) {
        outlet->unanswered_since = 0;
        return 0;
    }
    if (!outlet->unanswered_since)
        outlet->unanswered_since = now;
    return MIN(now - outlet->unanswered_since, info.tcpi_last_ack_recv * MILLISECOND);
}

void outlet_ping(struct outlet *outlet)
{
    int queued;
    /* An empty socket takes a header whole. */
    if (outlet->fd >= 0 && !outlet->backlogged && ioctl(outlet->fd, SIOCOUTQ, &queued) == 0 &&
        queued == 0)
        send(outlet->fd, &(struct frame_header){0}, sizeof(struct frame_header), MSG_NOSIGNAL);
}
