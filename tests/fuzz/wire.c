/* What ranks read from each other. The first byte picks the reader. */
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/membership/heartbeat/notice.h"
#include "runtime/membership/rails.h"
#include "runtime/transport/stream.h"
#include "tests/fuzz/fuzz.h"
#include "topo/base/array.h"

#define RAILS 2
#define PIECE 97

static void read_notices(const uint8_t *data, size_t size)
{
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    assert(write(ends[1], data, size) == (ssize_t)size);
    close(ends[1]);
    struct notice_link link = {.fd = ends[0]};
    while (notice_read(&link) == NOTICE_READ) {
        assert(link.incoming.kind < NOTICE_KIND_COUNT);
        assert(strlen(link.incoming.reason.text) <= link.incoming.text_length);
        assert(strlen(signature_describe(&link.incoming.latest).text) > 0);
    }
    close(link.fd);
}

static rail_mask all_rails(const struct transport *transport, int peer)
{
    (void)transport, (void)peer;
    return (1U << RAILS) - 1;
}

static const char *name_nic(const struct transport *transport, int rail)
{
    (void)transport, (void)rail;
    return "nic";
}

static bool send_nowhere(struct path *path)
{
    while (path->unsent)
        path_sent(path);
    return true;
}

static void close_nothing(struct transport *transport)
{
    (void)transport;
}

static void reset_nothing(struct path *path)
{
    (void)path;
}

/* Each rail gets half of the input, in pieces, while transfers are posted both ways. */
static void read_frames(const uint8_t *data, size_t size)
{
    static const struct transport_ops ops = {.reset = reset_nothing,
                                             .close = close_nothing,
                                             .rails = all_rails,
                                             .nic_name = name_nic,
                                             .send = send_nowhere};
    int self = size % 2, other = !self; /* the lower peer leads in reopening a rail */
    struct peers peers = {.self = self,
                          .count = 2,
                          .addresses = (struct peer_address[2]){0},
                          .host_count = 2,
                          .host_of = (int[]){0, 1},
                          .hosts = (struct peer_host[2]){0}};
    struct members members = {
        .id = 1, .peers = &peers, .rank = self, .size = 2, .peer_of = (int[]){0, 1}};
    struct alarm alarm = {.monitor_event = -1, .progress_event = -1};
    struct health health = {0};
    _Atomic uint32_t doubted_rails = 0;
    struct worker worker = {.peers = &peers, .doubted_rails = &doubted_rails};
    worker.remote = &(struct transport){.ops = &ops,
                                        .worker = &worker,
                                        .rail_count = RAILS,
                                        .frame_limit = 1024,
                                        .queue_limit = 1024};
    struct tag_space space;
    health_init(&health, &members, &alarm);
    assert(tag_space_open(&space, &worker, 0, &health) == 0);
    struct transfer transfers[8];
    size_t posted = 0, done[RAILS] = {0};
    for (size_t end = 0; end < size / RAILS; worker_send(&worker)) {
        end = MIN(end + PIECE, size / RAILS);
        if (posted < ARRAY_LENGTH(transfers)) {
            transfers[posted] = (struct transfer){.data = calloc(1, 300), .bytes = 300};
            (posted % 2 ? tag_space_send : tag_space_receive)(&space, other, &transfers[posted]);
            posted++;
        }
        endpoint_retry_rails(endpoint_to(&worker, other), (int64_t)end * SECOND);
        for (int rail = 0; rail < RAILS; rail++) {
            struct path *path = worker_path(&worker, other, rail);
            if (!path)
                continue;
            done[rail] += path_consume(
                path, (const char *)data + rail * (size / RAILS) + done[rail], end - done[rail]);
            assert(end - done[rail] < sizeof(struct frame_header));
        }
    }
    tag_space_release(&space);
    worker_close(&worker);
    while (posted-- > 0) {
        assert(transfers[posted].left <= transfers[posted].bytes);
        free(transfers[posted].data);
    }
}

static void read_interfaces(const uint8_t *data, size_t size)
{
    struct host_netifs all = {calloc(1, size + 1), size / 2 / 8 * 8, 2};
    struct peers peers = {.host_count = 2, .host_of = (int[]){0, 1}};
    memcpy(all.records, data, size);
    if (host_netifs_check(&all) && rails_assign(&peers, &all) == 0)
        for (int rail = 0; rail < peers.rail_count; rail++)
            assert(strlen(peers.interfaces[rail]) < IF_NAMESIZE);
    free(peers.routes);
    free(all.records);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const readers[])(const uint8_t *, size_t) = {read_notices, read_frames,
                                                               read_interfaces};
    if (size > 0)
        readers[data[0] % ARRAY_LENGTH(readers)](data + 1, size - 1);
    return 0;
}
