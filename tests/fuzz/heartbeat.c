/* A rank's monitor takes notices from its three peers, while its program goes on. A message's free
 * byte picks the sender, and what else happens. */
#include "runtime/membership/heartbeat/monitor.h"
#include "runtime/membership/heartbeat/watch.h"
#include "tests/fuzz/fuzz.h"

#define RANKS 4

static void drain(int fd)
{
    char unwanted[4096];
    while (read(fd, unwanted, sizeof unwanted) > 0)
        continue;
}

static void go_on(struct health *health, struct watch *watch, int deed)
{
    if (deed == 1 && health->entered == health->finished)
        health_enter(health, &(struct signature){.sequence = health->entered + 1});
    else if (deed == 2)
        health->finished = health->entered;
    else if (deed == 3)
        watch_has_left(watch, RANKS - 1 - health->members->rank);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    /* To the peer table all are on this host, and it is the lowest, so it dials nobody. */
    struct peers peers = {.count = RANKS,
                          .addresses = (struct peer_address[RANKS]){0},
                          .host_count = 1,
                          .host_of = (int[RANKS]){0},
                          .hosts = &(struct peer_host){.name = "n1"}};
    struct labels labels[RANKS];
    struct members members = {1, &peers, data[0] % RANKS, RANKS, (int[RANKS]){0}, NULL};
    for (int rank = 0; rank < RANKS; rank++) {
        labels[rank] = (struct labels){rank / 2, -1, -1, -1, 0, -1};
        members.peer_of[rank] = rank ^ members.rank;
    }
    members.hierarchy = hierarchy_create(labels, NULL, RANKS, 1);

    struct monitor monitor = {.alarm = {.monitor_event = -1, .progress_event = -1},
                              .manager.lock = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    struct connection calls[RANKS - 1];
    struct inbox inbox = {.manager = &monitor.manager, .items = calls, .count = RANKS - 1};
    int fds[RANKS] = {-1};
    for (int peer = 1, ends[2]; peer < RANKS; peer++, inbox.waiting[PURPOSE_HEARTBEAT]++) {
        assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
        calls[peer - 1] = (struct connection){ends[0], peer, {.purpose = PURPOSE_HEARTBEAT}};
        fds[peer] = ends[1];
    }
    struct heartbeat heartbeat = {0};
    struct health health = {0};
    struct error error;
    struct time_limits limits = {.silence = 9 * SECOND, .deadline = SECOND, .start = 9 * SECOND};
    health_init(&health, &members, &monitor.alarm);
    assert(heartbeat_open(&heartbeat, &monitor, &peers, &inbox, &error) == 0);
    struct watch *watch = watch_create(&heartbeat, &health, &limits, &error);
    assert(watch);

    for (struct messages input = {.next = data + 1, .end = data + size}; messages_take(&input);) {
        int peer = input.choice % RANKS;
        send(fds[peer], input.data, input.bytes, MSG_NOSIGNAL);
        go_on(&health, watch, input.choice >> 2 & 3);
        monitor.awake += (input.choice >> 4) * SECOND / 4;
        heartbeat_serve(&heartbeat, NULL);
        watches_review(&heartbeat);
        for (peer = 1; peer < RANKS; peer++)
            drain(fds[peer]);
        assert(health.culprit >= -1 && health.culprit < RANKS);
        assert(memchr(health.reason.text, '\0', sizeof health.reason.text));
    }
    for (int peer = 1; peer < RANKS; peer++)
        close(fds[peer]);
    heartbeat_serve(&heartbeat, NULL);
    watch_destroy(watch);
    heartbeat_close(&heartbeat);
    hierarchy_destroy(members.hierarchy);
    return 0;
}
