/* What a rank reads while a group is made. The first byte picks the reader. */
#include <fcntl.h>

#include "runtime/membership/connect/manager.h"
#include "runtime/membership/rendezvous/client.h"
#include "runtime/transport/vote.h"
#include "tests/fuzz/fuzz.h"
#include "topo/base/array.h"

#define RANKS 3
#define MOST_STEPS 100

static void read_greeting(const uint8_t *data, size_t size)
{
    struct alarm alarm = {.monitor_event = -1, .progress_event = -1};
    struct manager manager;
    struct inbox inbox = {0};
    struct error error;
    assert(manager_init(&manager, &alarm, &error) == 0 &&
           inbox_open(&inbox, &manager, RANKS, false, &(struct peer_address){0}, &error) == 0);
    memset(inbox.token, 't', TOKEN_SIZE);
    manager.pending.callers[manager.pending.count++] =
        (struct caller){.fd = fuzz_socket(data, size), .since = clock_now()};
    for (int turn = 0; turn < 2; turn++)
        pending_progress(&manager.pending);
    assert(manager.pending.count == 0);
    assert(inbox.count == 0 || (memcmp(data, inbox.token, TOKEN_SIZE) == 0 &&
                                inbox.items->peer >= 0 && inbox.items->peer < RANKS));
    inbox_close(&inbox);
    manager_release(&manager);
}

static int lowest_free_descriptor(void)
{
    int fd = open("/dev/null", O_RDONLY);
    close(fd);
    return fd;
}

/* Any bytes, with up to three descriptors where one is due. None may be left open. */
static void read_descriptors(const uint8_t *data, size_t size)
{
    int ends[2], fds[] = {STDERR_FILENO, STDERR_FILENO, STDERR_FILENO};
    size_t bytes = size % 4 * sizeof *fds;
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof fds)] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size / 4},
                             .msg_iovlen = 1,
                             .msg_control = room,
                             .msg_controllen = bytes ? CMSG_SPACE(bytes) : 0};
    *(struct cmsghdr *)room = (struct cmsghdr){CMSG_LEN(bytes), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA((struct cmsghdr *)room), fds, bytes);
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0 &&
           sendmsg(ends[1], &message, 0) >= 0 && shutdown(ends[1], SHUT_WR) == 0);
    int first = lowest_free_descriptor(), fd = descriptor_receive_fd(ends[0], 0);
    descriptor_close(&fd);
    for (size_t i = 0; i < ARRAY_LENGTH(fds); i++)
        assert(fcntl(first + (int)i, F_GETFD) < 0);
    close(ends[0]);
    close(ends[1]);
}

static void read_launchers_replies(const uint8_t *data, size_t size)
{
    struct rendezvous_client client = {.fd = fuzz_socket(data, size), .size = RANKS};
    char all[RANKS * 4];
    if (rendezvous_await_survivors(&client) == 0)
        assert(client.rank >= 0 && client.rank < client.size && client.size <= RANKS);
    while (client.size > 1 && rendezvous_allgather(&client, "mine", all, 4) == 0)
        continue;
    assert(memchr(client.error.text, '\0', sizeof client.error.text));
    rendezvous_disconnect(&client, false);
}

struct script {
    const uint8_t *next, *end;
    int steps;
};

/* The others say the same as rank 0, but for edits: a step, a place in it, and the bits to flip. */
static int gather_with_edits(void *context, const void *mine, void *all, size_t bytes)
{
    struct script *script = context;
    for (int rank = 0; rank < RANKS; rank++)
        memmove((char *)all + rank * bytes, mine, bytes);
    for (; script->end - script->next >= 4 && script->next[0] <= script->steps; script->next += 4) {
        size_t place = (script->next[1] | script->next[2] << 8) % ((RANKS - 1) * bytes);
        ((uint8_t *)all)[bytes + place] ^= script->next[3];
    }
    return ++script->steps < MOST_STEPS ? 0 : -1;
}

static void read_bootstrap(const uint8_t *data, size_t size)
{
    struct script script = {data, data + size, 0};
    ct_group_config config = {0, RANKS, gather_with_edits, .context = &script};
    struct bootstrap bootstrap;
    struct error error = {""};
    struct peers peers = {.count = RANKS, .ids = calloc(RANKS, sizeof *peers.ids)};
    rail_mask rails[RANKS] = {3, 3, 3};
    location_init(&peers.location);
    assert(bootstrap_init(&bootstrap, &config, "n1", &error) == 0);
    if (peers_find_hosts(&peers, &bootstrap, "lo") == 0 &&
        peers_exchange_addresses(&peers, &bootstrap, 0, &(struct peer_address){0}) == 0) {
        for (int peer = 0; peer < RANKS; peer++)
            assert(peers.host_of[peer] < peers.host_count && *peers_describe(&peers, peer).text);
        vote_on_rails(&peers, &bootstrap, 0, 0, rails);
    }
    assert(memchr(error.text, '\0', sizeof error.text));
    peers_release(&peers);
    free(bootstrap.room);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(const uint8_t *, size_t) = {
        read_greeting, read_descriptors, read_launchers_replies, read_bootstrap};
    if (size > 0)
        readers[data[0] % ARRAY_LENGTH(readers)](data + 1, size - 1);
    return 0;
}
