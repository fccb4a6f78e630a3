/* Ranks connect to the launcher's server, say anything and hang up, in any order. Each act is a
 * byte for the rank and the deed, and then a length and so many bytes if the deed is to write. */
#include <sys/socket.h>
#include <unistd.h>

/* Its steps are private, since only its own loop calls them. */
#include "launcher/cli/rendezvous/server.c" // NOLINT(bugprone-suspicious-include)
#include "tests/fuzz/fuzz.h"

#define RANKS 4

static int greet(struct rendezvous *server, struct rendezvous_greeting greeting)
{
    int ends[2];
    greeting.size = RANKS;
    memcpy(greeting.secret, rendezvous_secret(server), SECRET_LENGTH);
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    if (!admit(server, ends[0], &greeting))
        close(ends[0]);
    return ends[1];
}

/* What the server says must be whole replies. */
static void read_replies(int fd)
{
    static char body[RANKS * CONTRIBUTION_LIMIT];
    for (struct rendezvous_reply header; read(fd, &header, sizeof header) > 0;)
        assert(header.failed <= 1 && header.bytes <= sizeof body &&
               read(fd, body, header.bytes) == (ssize_t)header.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct rendezvous *server = rendezvous_create(RANKS, true, &(struct port_range){0}, &error);
    assert(server);
    int fds[RANKS] = {-1, -1, -1, -1};
    for (const uint8_t *end = data + MIN(size, 512); data < end;) {
        int rank = *data % RANKS, deed = *data++ / RANKS % 8, old = fds[rank];
        if (deed <= 4) {
            struct rendezvous_greeting greeting = {
                .rank = rank, .patience = deed & 2 ? INT64_MAX : -1, .as_survivor = deed & 1};
            fds[rank] = deed < 4 ? greet(server, greeting) : -1;
            descriptor_close(&old);
        } else if (deed == 5) {
            close(greet(server, (struct rendezvous_greeting){.rank = rank, .has_ended = true}));
        } else if (data < end) {
            size_t bytes = MIN(*data % 16, end - data - 1);
            send(old, data + 1, bytes, MSG_NOSIGNAL);
            data += 1 + bytes;
        }
        if (server->clients[rank].fd >= 0 &&
            descriptor_await(server->clients[rank].fd, POLLIN, 0) == 0)
            listen_to(&server->clients[rank]);
        if (server->clients[rank].lifeline >= 0)
            check_lifeline(&server->clients[rank]);
        advance(server);
        for (rank = 0; rank < RANKS; rank++)
            read_replies(fds[rank]);
    }
    for (int rank = 0; rank < RANKS; rank++)
        descriptor_close(&fds[rank]);
    rendezvous_destroy(server);
    return 0;
}
