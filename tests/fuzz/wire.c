/* What ranks read from each other. The first byte picks the reader. */
#include "runtime/membership/rails.h"
#include "tests/fuzz/pair.h"

#define RAILS 2
#define PIECE 97

/* Each rail gets half of the input, in pieces, while transfers are posted both ways. */
static void read_frames(const uint8_t *data, size_t size)
{
    static const struct transport_ops ops = {.reset = leave_as_it_is,
                                             .close = close_nothing,
                                             .rails = all_rails,
                                             .nic_name = name_nic,
                                             .send = send_nowhere};
    struct pair pair;
    struct worker *worker = &pair.worker;
    pair_open(&pair, size % 2); /* the lower peer leads in reopening a rail */
    worker->remote = &(struct transport){.ops = &ops,
                                         .worker = worker,
                                         .rail_count = RAILS,
                                         .frame_limit = 1024,
                                         .queue_limit = 1024};
    size_t done[RAILS] = {0};
    for (size_t end = 0; end < size / RAILS; worker_send(worker)) {
        end = MIN(end + PIECE, size / RAILS);
        pair_post(&pair);
        endpoint_retry_rails(endpoint_to(worker, pair.other), (int64_t)end * SECOND);
        for (int rail = 0; rail < RAILS; rail++) {
            struct path *path = worker_path(worker, pair.other, rail);
            if (!path)
                continue;
            done[rail] += path_consume(
                path, (const char *)data + rail * (size / RAILS) + done[rail], end - done[rail]);
            assert(end - done[rail] < sizeof(struct frame_header));
        }
    }
    pair_close(&pair);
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
    if (size > 0)
        (data[0] % 2 ? read_frames : read_interfaces)(data + 1, size - 1);
    return 0;
}
