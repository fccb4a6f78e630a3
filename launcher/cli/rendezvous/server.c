#include "launcher/cli/rendezvous/server.h"

#include <errno.h>
#include <stdio.h>

#include "runtime/membership/connect/pending.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"
#include "topo/base/digest.h"

#define WRITE_TIME (30 * SECOND)

struct attendee {
    int fd;
    int next;   /* its connection for the next meeting, which a quick rank may open early */
    bool left;  /* this meeting */
    bool ended; /* for good */
    uint32_t length;
    size_t received; /* of the length and the data together */
    char *data;
};

struct rendezvous {
    const struct attendee *first_gone; /* that a meeting has failed for, if it has ended */
    int size;
    struct listener listener;
    struct pending_accepts pending;
    struct attendee *attendees;
    int64_t patience, waiting_since;
};

static void reply(int fd, bool failed, const void *data, size_t bytes)
{
    int64_t deadline = clock_now() + WRITE_TIME;
    struct rendezvous_reply header = {failed, bytes};
    if (fd >= 0 && descriptor_write(fd, &header, sizeof header, deadline) == 0)
        descriptor_write(fd, data, bytes, deadline);
}

static bool admit(void *context, int fd, const void *data)
{
    struct rendezvous *server = context;
    const struct rendezvous_greeting *greeting = data;
    if (!secret_equal(greeting->secret, server->listener.secret, SECRET_LENGTH) ||
        greeting->size != server->size || greeting->rank < 0 || greeting->rank >= server->size)
        return false;
    struct attendee *attendee = &server->attendees[greeting->rank];
    int *place = attendee->fd < 0 && !attendee->left ? &attendee->fd : &attendee->next;
    if (*place >= 0)
        return false;
    *place = fd;
    attendee->ended = false;
    server->patience = greeting->patience;
    reply(fd, false, NULL, 0);
    return true;
}

static bool has_contributed(const struct attendee *attendee)
{
    return attendee->received == sizeof attendee->length + attendee->length;
}

static void listen_to(struct attendee *attendee)
{
    const size_t prefix = sizeof attendee->length;
    while (attendee->fd >= 0 && !has_contributed(attendee)) {
        ssize_t got = 0;
        if (attendee->received < prefix)
            got = recv(attendee->fd, (char *)&attendee->length + attendee->received,
                       prefix - attendee->received, 0);
        else if (attendee->length <= CONTRIBUTION_LIMIT &&
                 (attendee->data || (attendee->data = malloc(attendee->length))))
            got = recv(attendee->fd, attendee->data + attendee->received - prefix,
                       prefix + attendee->length - attendee->received, 0);
        if (got < 0 && errno == EAGAIN)
            return;
        if (got <= 0) {
            descriptor_close(&attendee->fd);
            attendee->left = true;
            attendee->received = attendee->length = 0;
            return;
        }
        attendee->received += got;
    }
}

static void end_round(struct rendezvous *server)
{
    for (int rank = 0; rank < server->size; rank++) {
        struct attendee *attendee = &server->attendees[rank];
        free(attendee->data);
        attendee->data = NULL;
        attendee->received = attendee->length = 0;
    }
    server->waiting_since = 0;
}

/* `why` is NULL when all have left by themselves. */
static void end_meeting(struct rendezvous *server, const char *why)
{
    end_round(server);
    for (int rank = 0; rank < server->size; rank++) {
        struct attendee *attendee = &server->attendees[rank];
        if (why)
            reply(attendee->fd, true, why, strlen(why));
        descriptor_close(&attendee->fd);
        attendee->fd = attendee->next;
        attendee->next = -1;
        attendee->left = false;
    }
}

static void answer_round(struct rendezvous *server)
{
    size_t length = server->attendees[0].length;
    char *all = malloc(length * server->size + 1);
    const char *why = all ? NULL : "the launcher is out of memory";
    for (int rank = 0; rank < server->size && !why; rank++) {
        if (server->attendees[rank].length != length)
            why = "the ranks run different releases of libcolltopo";
        else if (length > 0)
            memcpy(all + rank * length, server->attendees[rank].data, length);
    }
    for (int rank = 0; rank < server->size && !why; rank++)
        reply(server->attendees[rank].fd, false, all, length * server->size);
    free(all);
    if (why)
        end_meeting(server, why);
    else
        end_round(server);
}

static void advance(struct rendezvous *server)
{
    int contributed = 0, left = 0, gone = -1, missing = -1;
    for (int rank = server->size; rank-- > 0;) {
        const struct attendee *attendee = &server->attendees[rank];
        left += attendee->left;
        if (has_contributed(attendee))
            contributed++;
        else if (attendee->left || attendee->ended)
            gone = attendee->left || gone < 0 ? rank : gone;
        else
            missing = rank;
    }
    if (contributed > 0 && !server->waiting_since)
        server->waiting_since = clock_now();
    struct error why;
    if (contributed == server->size) {
        answer_round(server);
    } else if (left == server->size) {
        end_meeting(server, NULL);
    } else if (contributed > 0 && gone >= 0) {
        /* Ranks that have since ended did so because of the first. */
        if (server->first_gone && server->first_gone->ended)
            gone = (int)(server->first_gone - server->attendees);
        error_format(&why, "rank %d is gone; it exited before the group was made", gone);
        server->attendees[gone].ended |= server->attendees[gone].next < 0;
        if (server->attendees[gone].ended)
            server->first_gone = &server->attendees[gone];
        end_meeting(server, why.text);
    } else if (contributed > 0 && clock_now() - server->waiting_since > server->patience) {
        error_format(&why,
                     "rank %d did not join within %.0f s (%d of %d did; see COLL_TOPO_TIMEOUT)",
                     missing, (double)server->patience / SECOND, contributed, server->size);
        end_meeting(server, why.text);
    }
}

static bool is_awaited(const struct attendee *attendee)
{
    return attendee->fd >= 0 && !has_contributed(attendee);
}

void rendezvous_serve(struct rendezvous *server, int stop)
{
    struct poll_set set = {0};
    while (descriptor_await(stop, POLLIN, 0) < 0) {
        set.count = 0;
        for (int rank = 0; rank < server->size; rank++)
            if (is_awaited(&server->attendees[rank]))
                poll_set_add(&set, server->attendees[rank].fd, POLLIN);
        poll_set_add(&set, stop, POLLIN);
        poll_set_add(&set, server->listener.fd, POLLIN);
        pending_arm(&server->pending, &set);
        poll_set_wait(&set, server->waiting_since ? SECOND / 4 : 60 * SECOND);

        size_t at = 0;
        for (int rank = 0; rank < server->size && at < set.count; rank++)
            if (is_awaited(&server->attendees[rank]) && set.items[at++].revents)
                listen_to(&server->attendees[rank]);
        pending_progress(&server->pending);
        if (pending_accept(&server->pending, server->listener.fd) < 0)
            end_meeting(server, "the launcher has too few descriptors for so many ranks; raise "
                                "ulimit -n");
        advance(server);
    }
    free(set.items);
}

void rendezvous_forget(struct rendezvous *server, int rank)
{
    server->attendees[rank].ended = true;
    advance(server);
}

struct rendezvous *rendezvous_create(int size, bool local, const struct port_range *range,
                                     struct error *error)
{
    struct rendezvous *server = calloc(1, sizeof *server);
    if (server) {
        server->listener.fd = -1;
        server->pending.greeting_size = sizeof(struct rendezvous_greeting);
        server->pending.admit = admit;
        server->pending.context = server;
        server->attendees = calloc(size, sizeof *server->attendees);
    }
    error_no_memory(error);
    if (!server || !server->attendees ||
        listener_open(&server->listener, local, range, error) < 0) {
        rendezvous_destroy(server);
        return NULL;
    }
    server->size = size;
    for (int rank = 0; rank < size; rank++)
        server->attendees[rank].fd = server->attendees[rank].next = -1;
    return server;
}

void rendezvous_destroy(struct rendezvous *server)
{
    if (!server)
        return;
    end_round(server);
    for (int rank = 0; rank < server->size; rank++) {
        descriptor_close(&server->attendees[rank].fd);
        descriptor_close(&server->attendees[rank].next);
    }
    pending_release(&server->pending);
    descriptor_close(&server->listener.fd);
    free(server->attendees);
    free(server);
}

const char *rendezvous_address(const struct rendezvous *server)
{
    return server->listener.address;
}

const char *rendezvous_secret(const struct rendezvous *server)
{
    return server->listener.secret;
}
