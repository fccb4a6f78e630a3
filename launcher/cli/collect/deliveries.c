#include "launcher/cli/collect/deliveries.h"

#include <errno.h>

#include "runtime/telemetry/recording/delivery.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"
#include "topo/base/digest.h"

#define PATIENCE (10 * SECOND)

struct incoming {
    int fd;
    size_t length, received;
    char *text;
    int64_t deadline;
};

static bool admit(void *context, int fd, const void *data)
{
    struct deliveries *deliveries = context;
    const struct delivery_greeting *greeting = data;
    char *text;
    if (!secret_equal(greeting->secret, deliveries->listener.secret, SECRET_LENGTH) ||
        greeting->length == 0 || greeting->length > DELIVERY_SIZE_LIMIT ||
        ARRAY_RESERVE(&deliveries->incoming, &deliveries->capacity, deliveries->count + 1) < 0 ||
        !(text = malloc(greeting->length)))
        return false;
    deliveries->incoming[deliveries->count++] =
        (struct incoming){fd, greeting->length, 0, text, clock_now() + PATIENCE};
    return true;
}

int deliveries_open(struct deliveries *deliveries, const struct port_range *ports,
                    struct error *error)
{
    deliveries->pending.greeting_size = sizeof(struct delivery_greeting);
    deliveries->pending.admit = admit;
    deliveries->pending.context = deliveries;
    return listener_open(&deliveries->listener, false, ports, error);
}

static void drop(struct deliveries *deliveries, size_t index)
{
    descriptor_close(&deliveries->incoming[index].fd);
    free(deliveries->incoming[index].text);
    deliveries->incoming[index] = deliveries->incoming[--deliveries->count];
}

void deliveries_close(struct deliveries *deliveries)
{
    while (deliveries->count)
        drop(deliveries, 0);
    free(deliveries->incoming);
    pending_release(&deliveries->pending);
    descriptor_close(&deliveries->listener.fd);
}

void deliveries_arm(const struct deliveries *deliveries, struct poll_set *set)
{
    poll_set_add(set, deliveries->listener.fd, POLLIN);
    pending_arm(&deliveries->pending, set);
    for (size_t i = 0; i < deliveries->count; i++)
        poll_set_add(set, deliveries->incoming[i].fd, POLLIN);
}

/* Returns whether more is to come. */
static bool receive(struct deliveries *deliveries, struct incoming *incoming)
{
    while (incoming->received < incoming->length) {
        ssize_t got = recv(incoming->fd, incoming->text + incoming->received,
                           incoming->length - incoming->received, 0);
        if (got <= 0)
            return got < 0 && errno == EAGAIN && clock_now() < incoming->deadline;
        incoming->received += got;
    }
    struct report part;
    if (report_parse(&part, incoming->text, incoming->length, "delivery", NULL) == 0) {
        uint32_t period = deliveries->take(deliveries->context, &part) / MILLISECOND;
        descriptor_write(incoming->fd, &period, sizeof period, clock_now() + SECOND);
    }
    return false;
}

void deliveries_progress(struct deliveries *deliveries)
{
    pending_progress(&deliveries->pending);
    pending_accept(&deliveries->pending, deliveries->listener.fd);
    for (size_t i = deliveries->count; i-- > 0;)
        if (!receive(deliveries, &deliveries->incoming[i]))
            drop(deliveries, i);
}
