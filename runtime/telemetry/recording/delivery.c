#include "runtime/telemetry/recording/delivery.h"

#include <errno.h>

#include "runtime/membership/connect/descriptor.h"
#include "runtime/telemetry/document.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"
#include "topo/base/recording.h"

#define CONNECT_TIME (1500 * MILLISECOND) /* enough for one lost SYN */
#define ANSWER_TIME (5 * SECOND)

const char *delivery_collector(const char *pattern)
{
    const char *value = getenv(COLLECTOR_VARIABLE);
    if (!value || strcspn(value, " ") != SECRET_LENGTH || !value[SECRET_LENGTH])
        return NULL;
    const char *path = strchr(value + SECRET_LENGTH + 1, ' ');
    return path && strcmp(path + 1, pattern) == 0 ? value : NULL;
}

static int64_t deliver(int fd, const char *secret, const char *text, size_t length)
{
    struct delivery_greeting greeting = {.length = length};
    memcpy(greeting.secret, secret, SECRET_LENGTH);
    int64_t deadline = clock_now() + ANSWER_TIME;
    uint32_t period;
    bool taken = descriptor_write(fd, &greeting, sizeof greeting, deadline) == 0 &&
                 descriptor_write(fd, text, length, deadline) == 0 &&
                 descriptor_read(fd, &period, sizeof period, deadline) == 0;
    return taken ? period * MILLISECOND : -1;
}

/* Moves the endpoint at `at` to the front of the list. */
static void prefer(char *endpoints, char *at, size_t length)
{
    char chosen[RENDEZVOUS_ADDRESS_SIZE];
    if (at == endpoints || length >= sizeof chosen)
        return;
    memcpy(chosen, at, length);
    memmove(endpoints + length + 1, endpoints, at - endpoints - 1);
    memcpy(endpoints, chosen, length);
    endpoints[length] = ',';
}

int64_t delivery_send(char *collector, const struct report *report)
{
    char *text = NULL, *endpoints = collector + SECRET_LENGTH + 1;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    bool has_text = out && (document_print_measurements(out, report) | fclose(out)) == 0;
    int64_t period = -1;
    for (char *at = endpoints; has_text && period < 0; at++) {
        size_t length = strcspn(at, ", ");
        int fd = descriptor_connect(at, CONNECT_TIME);
        if (fd >= 0 && (period = deliver(fd, collector, text, size)) >= 0)
            prefer(endpoints, at, length);
        descriptor_close(&fd);
        if (*(at += length) != ',')
            break;
    }
    free(text);
    return period;
}
