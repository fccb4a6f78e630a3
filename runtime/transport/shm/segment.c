#include "runtime/transport/shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/control/connect/descriptor.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define KIB ((size_t)1024)
#define PAGE (4 * KIB)
#define RING_BUDGET (4096 * KIB) /* per rank and lane */
#define HANDOVER_TIME (120 * SECOND)

static size_t ring_stride(const struct segment *segment)
{
    return roundup(sizeof(struct ring) + segment->ring_size + segment->fragment_limit, PAGE);
}

static void lay_out(struct segment *segment, bool boards)
{
    size_t count = segment->count;
    segment->ring_size = 1024 * KIB;
    while (segment->ring_size > 16 * KIB && segment->ring_size * count > RING_BUDGET)
        segment->ring_size /= 2;
    segment->fragment_limit = MIN(segment->ring_size / 4, 32 * KIB);
    /* A board should stay in its owner's L2 cache, but each peer's share of a slot must be worth a
     * round. */
    if (boards)
        segment->slot_size = count * MAX(512, MIN(16 * KIB, 256 * KIB / count / 512 * 512));
    segment->boards_at = roundup(LANE_COUNT * count * sizeof(struct doorbell), PAGE);
    size_t board_bytes = boards ? count * BOARD_SLOTS * (LINE_PAIR + segment->slot_size) : 0;
    segment->rings_at = roundup(segment->boards_at + board_bytes, PAGE);
    segment->bytes = segment->rings_at + LANE_COUNT * count * count * ring_stride(segment);
}

static int claim(const struct segment *segment, size_t offset, size_t bytes)
{
    int result;
    do
        result = fallocate(segment->fd, 0, (off_t)offset, (off_t)bytes);
    while (result < 0 && errno == EINTR);
    return result < 0 && errno != EOPNOTSUPP ? -1 : 0;
}

static int make_memory(struct segment *segment, struct error *error)
{
    struct rlimit limit; /* passing it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < segment->bytes)
        return error_set(error, "cannot make %zu KiB of shared memory: raise ulimit -f",
                         segment->bytes / KIB);
    segment->fd = memfd_create("coll-topo", MFD_CLOEXEC);
    if (segment->fd < 0 || ftruncate(segment->fd, (off_t)segment->bytes) < 0 ||
        claim(segment, 0, segment->rings_at) < 0)
        return error_set(error, "cannot make shared memory: %s", descriptor_strerror(errno));
    return 0;
}

static int hand_out(const struct segment *segment, struct switchboard *switchboard,
                    struct error *error)
{
    for (int local = 1; local < segment->count; local++) {
        int socket =
            switchboard_dial(switchboard, segment->ranks[local], ROUTE_ANY, PURPOSE_MEMORY, 0);
        bool sent = socket >= 0 &&
                    descriptor_send_fd(socket, segment->fd, clock_now() + HANDOVER_TIME) == 0;
        descriptor_close(&socket);
        if (!sent)
            return error_set(error, "cannot share memory with rank %d: %s", segment->ranks[local],
                             descriptor_strerror(errno));
    }
    return 0;
}

struct segment *segment_create(const struct roster *roster, struct switchboard *switchboard,
                               struct error *error)
{
    const struct hierarchy *hierarchy = roster->hierarchy;
    const struct hierarchy_host *host = &hierarchy->hosts[hierarchy->host_of[roster->rank]];
    struct segment *segment = malloc(sizeof *segment);
    if (!segment) {
        error_format(error, "is out of memory");
        return NULL;
    }
    *segment = (struct segment){.fd = -1,
                                .count = host->count,
                                .me = hierarchy->local_of[roster->rank],
                                .ranks = hierarchy->ranks + host->first};
    lay_out(segment, hierarchy->host_count == 1 && roster->size > 1);
    if (segment->me == 0 &&
        (make_memory(segment, error) < 0 || hand_out(segment, switchboard, error) < 0)) {
        segment_destroy(segment);
        return NULL;
    }
    return segment;
}

static int receive_memory(struct segment *segment, struct switchboard *switchboard)
{
    int64_t deadline = clock_now() + HANDOVER_TIME;
    struct connection handover;
    while (!switchboard_take(switchboard, PURPOSE_MEMORY, &handover))
        if (switchboard_await(switchboard, PURPOSE_MEMORY, deadline) < 0)
            return -1;
    segment->fd = descriptor_receive_fd(handover.fd, deadline);
    descriptor_close(&handover.fd);
    return segment->fd < 0 ? -1 : 0;
}

int segment_map(struct segment *segment, struct switchboard *switchboard, struct error *error)
{
    void *base = MAP_FAILED;
    if (segment->me == 0 || receive_memory(segment, switchboard) == 0)
        base = mmap(NULL, segment->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, segment->fd, 0);
    if (base == MAP_FAILED)
        return error_set(error, "cannot map shared memory: %s", descriptor_strerror(errno));
    segment->base = base;
    /* A core dump would fill in every ring. */
    madvise(base, segment->bytes, MADV_DONTDUMP);
    madvise(base, segment->bytes, MADV_DONTFORK);
    return 0;
}

void segment_destroy(struct segment *segment)
{
    if (!segment)
        return;
    if (segment->base)
        munmap(segment->base, segment->bytes);
    descriptor_close(&segment->fd);
    free(segment);
}

struct ring *segment_claim_ring(const struct segment *segment, int lane, int from, int to)
{
    size_t index = ((size_t)lane * segment->count + from) * segment->count + to;
    size_t offset = segment->rings_at + index * ring_stride(segment);
    if (claim(segment, offset, ring_stride(segment)) < 0)
        return NULL;
    return (struct ring *)(segment->base + offset);
}
