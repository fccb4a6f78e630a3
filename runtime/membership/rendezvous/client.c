#include "runtime/membership/rendezvous/client.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "runtime/membership/connect/descriptor.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define CONNECT_TIME (5 * SECOND)
#define ANSWER_TIME (60 * SECOND)

static int parse_number(const char *text, int below)
{
    char *end;
    long value = text ? strtol(text, &end, 10) : -1;
    return value >= 0 && value < below && end != text && !*end ? (int)value : -1;
}

int endpoints_greet(const char *endpoints, const void *greeting, size_t greeting_size, void *reply,
                    size_t reply_size, int64_t patience)
{
    char copy[RENDEZVOUS_ADDRESS_SIZE], *rest = copy;
    int fd = -1;
    snprintf(copy, sizeof copy, "%s", endpoints);
    while (fd < 0 && rest)
        if ((fd = descriptor_connect(strsep(&rest, ","), MIN(patience, CONNECT_TIME))) >= 0 &&
            (descriptor_write(fd, greeting, greeting_size, clock_now() + patience) < 0 ||
             descriptor_read(fd, reply, reply_size, clock_now() + patience) < 0))
            descriptor_close(&fd);
    return fd;
}

int rendezvous_connect(struct rendezvous_client *client, int64_t patience, bool as_survivor,
                       struct error *error)
{
    *client = (struct rendezvous_client){.fd = -1, .size = 1};
    const char *where = getenv(RENDEZVOUS_VARIABLE), *secret = getenv(SECRET_VARIABLE);
    if (!where && !getenv(SIZE_VARIABLE)) {
        if (parse_number(getenv("SLURM_STEP_NUM_TASKS"), INT_MAX) > 1)
            return error_set(error, "this step has several tasks but no plan; start it with "
                                    "srun --coll-topo");
        return 0;
    }
    client->size = parse_number(getenv(SIZE_VARIABLE), INT_MAX);
    client->rank = parse_number(getenv(RANK_VARIABLE), client->size);
    if (client->rank < 0)
        return error_set(error, RANK_VARIABLE " must be a number below " SIZE_VARIABLE);
    if (client->size == 1)
        return 0;
    if (!where || !secret || strlen(secret) != SECRET_LENGTH)
        return error_set(error, "the launcher left no " RENDEZVOUS_VARIABLE " and " SECRET_VARIABLE
                                "; start the program with srun --coll-topo or coll-topo run");

    struct rendezvous_greeting greeting = {.rank = client->rank,
                                           .size = client->size,
                                           .patience = patience,
                                           .as_survivor = as_survivor};
    memcpy(greeting.secret, secret, SECRET_LENGTH);
    struct rendezvous_reply reply;
    client->fd =
        endpoints_greet(where, &greeting, sizeof greeting, &reply, sizeof reply, ANSWER_TIME);
    if (client->fd < 0)
        return error_set(error, "rank %d cannot reach the launcher at %s: %s", client->rank, where,
                         descriptor_strerror(errno));
    return 0;
}

void rendezvous_disconnect(struct rendezvous_client *client, bool succeeded)
{
    if (succeeded && client->fd >= 0)
        descriptor_write(client->fd, &(uint32_t){FAREWELL}, sizeof(uint32_t), 0);
    descriptor_close(&client->fd);
}

static int read_reply(struct rendezvous_client *client, void *data, size_t bytes)
{
    struct rendezvous_reply reply;
    if (descriptor_read(client->fd, &reply, sizeof reply, INT64_MAX) == 0) {
        if (!reply.failed && reply.bytes == bytes &&
            descriptor_read(client->fd, data, bytes, INT64_MAX) == 0)
            return 0;
        char why[sizeof client->error.text] = "";
        if (reply.failed &&
            descriptor_read(client->fd, why, MIN(reply.bytes, sizeof why - 1), INT64_MAX) == 0)
            return error_set(&client->error, "%s", why);
    }
    return error_set(&client->error, "rank %d lost its connection to the launcher", client->rank);
}

int rendezvous_await_survivors(struct rendezvous_client *client)
{
    struct rendezvous_place place;
    if (read_reply(client, &place, sizeof place) < 0)
        return -1;
    if (place.rank < 0 || place.rank >= place.size || place.size > client->size)
        return error_set(&client->error, "the launcher's answer is garbled");
    client->rank = place.rank;
    client->size = place.size;
    return 0;
}

bool rendezvous_has_failed(void *client)
{
    return descriptor_await(((struct rendezvous_client *)client)->fd, POLLIN, 0) == 0;
}

int rendezvous_allgather(void *context, const void *mine, void *all, size_t bytes)
{
    struct rendezvous_client *client = context;
    if (client->size == 1) {
        memmove(all, mine, bytes);
        return 0;
    }
    /* If the launcher has hung up, what it said first is worth more than the failed write. */
    if (descriptor_write(client->fd, &(uint32_t){bytes}, sizeof(uint32_t), INT64_MAX) == 0)
        descriptor_write(client->fd, mine, bytes, INT64_MAX);
    return read_reply(client, all, bytes * client->size);
}
