#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/verbs/rails.h"
#include "tests/verbs/standin/flow.h"
#include "topo/base/clock.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

static struct job *start(int size, int rails, enum purpose lane)
{
    fabric_create(rails, 1);
    return job_start(size, rails, lane);
}

static void note(void *readings, const struct link_meter *reading)
{
    ((struct link_meter *)readings)[reading->rail] = *reading;
}

START_TEST(every_size_arrives_in_order_whatever_a_device_takes_inline)
{
    for (uint32_t limit = 0; limit <= 256; limit += 128) {
        fabric_create(4, limit);
        for (int rail = 0; rail < 4; rail++)
            adapters[1][rail].inline_limit = limit;
        struct job *job = job_start(3, 4, PURPOSE_COLLECTIVES);
        flows_run_between_all(job, 300, 2 * MIB, limit, NULL);
        job_end(job);
    }
}
END_TEST

START_TEST(small_messages_go_inline_and_mostly_unsignalled)
{
    struct job *job = start(2, 1, PURPOSE_COLLECTIVES);
    struct flow flow = {.from = 0, .to = 1, .messages = 70000, .largest = 128}; /* serials wrap */
    fabric_counts.sends = fabric_counts.signalled_sends = 0;
    flows_run(job, &flow, 1, 1, NULL);
    ck_assert_int_eq(fabric_counts.inline_sends, fabric_counts.sends);
    ck_assert_int_le(fabric_counts.signalled_sends, fabric_counts.sends / 16);
    job_end(job);
}
END_TEST

START_TEST(only_the_rails_asked_for_are_opened_and_they_share_evenly)
{
    struct job *job = start(3, 4, PURPOSE_COLLECTIVES);
    struct flow flow = {
        .from = 0, .to = 1, .messages = 100, .smallest = MIB, .largest = MIB, .rails = 012};
    flows_run(job, &flow, 1, 1, NULL);
    while (!CALL(&job->ranks[0], flushed))
        job_progress(job);
    struct link_meter readings[MAX_RAILS] = {0};
    CALL(&job->ranks[0], meter, note, readings);
    ck_assert_uint_eq(readings[1].bytes + readings[3].bytes, 100 * MIB);
    for (int rail = 0; rail < 4; rail++) {
        ck_assert_int_eq(adapters[0][rail].queue_pairs, rail % 2);
        ck_assert_int_eq(adapters[2][rail].queue_pairs, 0);
        ck_assert_int_eq(readings[rail].bytes > 40 * MIB && readings[rail].busy_ns > 0, rail % 2);
        ck_assert_uint_ge(adapters[1][rail].bytes_received, readings[rail].bytes);
    }
    job_end(job);
}
END_TEST

START_TEST(registered_buffers_are_not_copied)
{
    struct job *job = start(2, 2, PURPOSE_COLLECTIVES);
    struct flow flow = {
        .from = 0, .to = 1, .messages = 3, .smallest = 3 * MIB + 8, .largest = 3 * MIB + 8};
    struct flow registered = flow;
    registered.registered = true;
    flows_run(job, &registered, 1, 1, NULL);
    ck_assert_uint_eq(registered.lent_bytes, 3 * flow.largest);
    ck_assert_uint_eq(registered.direct_bytes, 2 * flow.largest);
    /* The same addresses may come back from the allocator, no longer registered. */
    flows_run(job, &flow, 1, 1, NULL);
    ck_assert_uint_eq(flow.lent_bytes + flow.direct_bytes, 0);
    job_end(job);
}
END_TEST

struct device_memory {
    char *address; /* which the host cannot touch */
    char *content;
};

static struct device_memory allocate_on_device(const struct rank *rank, size_t bytes)
{
    int fd = memfd_create("device", 0);
    ck_assert_int_eq(ftruncate(fd, (off_t)bytes), 0);
    struct device_memory memory = {mmap(NULL, bytes, PROT_NONE, MAP_SHARED, fd, 0),
                                   mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
    ck_assert_int_eq(verbs_register_dmabuf(rank->opened.verbs, memory.address, bytes, fd, 0, NULL),
                     0);
    close(fd);
    return memory;
}

START_TEST(device_memory_moves_at_any_size_without_the_host)
{
    struct job *job = start(2, 2, PURPOSE_COLLECTIVES);
    struct device_memory from = allocate_on_device(&job->ranks[0], 40 * MIB);
    struct device_memory to = allocate_on_device(&job->ranks[1], 40 * MIB);
    uint64_t seed = 1;
    for (size_t i = 0; i < 40 * MIB; i += 1021)
        from.content[i] = (char)(1 + unit_random(&seed, 255));
    for (size_t bytes = 1; bytes <= 40 * MIB; bytes *= 34) {
        size_t size = bytes > MIB ? 40 * MIB : bytes, received = 0;
        enum lend_result result;
        while ((result = CALL(&job->ranks[0], lend, 1, ALL_RAILS, &(struct signature){0},
                              from.address, size)) == LEND_PENDING) {
            job_progress(job);
            const struct fragment *fragment =
                CALL(&job->ranks[1], peek, 0, to.address + received, size - received);
            if (!fragment)
                continue;
            ck_assert_ptr_eq(fragment->data, to.address + received);
            received += fragment->bytes;
            CALL(&job->ranks[1], release, 0);
        }
        ck_assert_int_eq(result, LEND_DONE);
        ck_assert_uint_eq(received, size);
        ck_assert(memcmp(from.content, to.content, size) == 0);
    }
    job_end(job);
}
END_TEST

START_TEST(peers_that_do_not_receive_hold_up_no_other)
{
    struct job *job = start(5, 2, PURPOSE_MESSAGES);
    struct flow flows[8];
    for (int i = 0; i < 8; i++)
        flows[i] = (struct flow){.from = i % 2 ? 0 : 1 + i / 2,
                                 .to = i % 2 ? 1 + i / 2 : 0,
                                 .messages = 10,
                                 .smallest = MIB,
                                 .largest = MIB,
                                 .receiver_waits = i < 6};
    for (int64_t end = clock_now() + 300 * MILLISECOND; clock_now() < end; job_progress(job))
        for (int i = 0; i < 6; i++)
            flow_send(job, &flows[i]);
    flows_run(job, flows, 8, 1, NULL);
    for (int i = 0; i < 6; i++)
        flows[i].receiver_waits = false;
    flows_run(job, flows, 8, 1, NULL);
    job_end(job);
}
END_TEST

START_TEST(a_rank_may_have_more_peers_than_were_provided_for)
{
    enum {
        PEERS = 130
    };
    struct job *job = start(PEERS + 1, 1, PURPOSE_COLLECTIVES);
    const struct arena *arena = &job->ranks[0].opened.verbs->arenas[PURPOSE_COLLECTIVES];
    ck_assert_uint_le(arena->slabs->bytes + 2 * arena->staging.region->bytes,
                      TRANSPORT_BUFFER_LIMIT);
    static struct flow flows[2 * PEERS];
    for (int i = 0; i < 2 * PEERS; i++)
        flows[i] = (struct flow){.from = i % 2 ? 0 : 1 + i / 2,
                                 .to = i % 2 ? 1 + i / 2 : 0,
                                 .messages = 20,
                                 .largest = 256 * KIB};
    flows_run(job, flows, 2 * PEERS, 1, NULL);
    ck_assert_ptr_nonnull(arena->slabs->next);
    job_end(job);
}
END_TEST

static struct {
    int when, host, rail;
    bool silent;
} faults[3];

static void inflict_faults(int received)
{
    for (int i = 0; i < 3; i++)
        if (received >= faults[i].when && !adapters[faults[i].host][faults[i].rail].cut)
            (faults[i].silent ? fabric_cut : fabric_take_down)(faults[i].host, faults[i].rail);
}

START_TEST(traffic_survives_the_loss_of_all_rails_but_one)
{
    const char *wanted = getenv("CT_VERBS_TRIALS");
    long trials = wanted ? strtol(wanted, NULL, 10) : 100, held_packets = 0;
    for (long trial = 0; trial < trials; trial++) {
        uint64_t seed = (uint64_t)trial;
        fabric_create(4, seed);
        int when = 0;
        for (int i = 0; i < 3; i++) {
            faults[i].when = when += (int)unit_random(&seed, 400) >> unit_random(&seed, 8);
            faults[i].host = (int)unit_random(&seed, 3);
            faults[i].rail = (int)(trial + i) % 4;
            faults[i].silent = unit_random(&seed, 3);
        }
        adapters[0][0].pin_limit = trial % 4 < 2 ? MIB : 0; /* so that rings are small */
        struct job *job = job_start(3, 4, trial % 2 ? PURPOSE_MESSAGES : PURPOSE_COLLECTIVES);
        adapters[0][0].pin_limit = 0;
        flows_run_between_all(job, 250, trial % 3 ? 300 * KIB : 200, seed, inflict_faults);
        held_packets += fabric_counts.held_packets;
        job_end(job);
    }
    ck_assert_int_gt(held_packets, 0);
}
END_TEST

START_TEST(a_lost_rail_shows_in_the_meter)
{
    struct job *job = start(2, 2, PURPOSE_COLLECTIVES);
    struct flow flow = {.from = 0, .to = 1, .messages = 100, .largest = MIB};
    fabric_cut(1, 1);
    flows_run(job, &flow, 1, 1, NULL);
    struct link_meter readings[MAX_RAILS] = {0};
    CALL(&job->ranks[0], meter, note, readings);
    ck_assert(readings[1].lost && !readings[0].lost);
    job_end(job);
}
END_TEST

static void send_until_failure(struct job *job)
{
    while (health_status(&job->ranks[0].health) == CT_OK) {
        size_t bytes = 8;
        if (CALL(&job->ranks[0], reserve, 1, ALL_RAILS, &bytes))
            CALL(&job->ranks[0], commit, 1, &(struct signature){0}, 8);
        CALL(&job->ranks[0], progress);
        if (job->ranks[1].transport && health_status(&job->ranks[1].health) == CT_OK)
            CALL(&job->ranks[1], progress);
    }
    ck_assert_int_eq(job->ranks[0].health.culprit, 1);
}

START_TEST(losing_the_last_rail_names_the_peer)
{
    struct job *job = start(2, 2, PURPOSE_COLLECTIVES);
    fabric_cut(1, 0);
    fabric_cut(1, 1);
    send_until_failure(job);
    ck_assert_contains(job->ranks[0].health.reason.text,
                       "rank 1 (n1) is cut off from rank 0 (n0) on every RDMA rail");
    job_end(job);
}
END_TEST

START_TEST(a_peer_that_leaves_matters_only_to_who_needs_it)
{
    struct job *job = start(2, 2, PURPOSE_MESSAGES);
    struct flow flow = {.from = 1, .to = 0, .messages = 40, .largest = 64, .receiver_waits = true};
    for (; flow.sending.message < flow.messages || !CALL(&job->ranks[1], settled);
         job_progress(job))
        flow_send(job, &flow);
    CALL(&job->ranks[1], destroy);
    job->ranks[1].transport = NULL;
    for (; flow.receiving.message < flow.messages; job_progress(job)) {
        flow.receiver_waits = false;
        flow_receive(job, &flow);
    }
    for (int i = 0; i < 1000; i++)
        job_progress(job);
    ck_assert(CALL(&job->ranks[0], settled));
    ck_assert_int_eq(health_status(&job->ranks[0].health), CT_OK);
    send_until_failure(job);
    ck_assert_contains(job->ranks[0].health.reason.text, "rank 1 (n1) is gone");
    job_end(job);
}
END_TEST

START_TEST(ranks_can_close_on_messages_that_neither_received)
{
    struct job *job = start(2, 2, PURPOSE_MESSAGES);
    for (int from = 0; from < 2; from++) {
        size_t bytes = MIB;
        while (!CALL(&job->ranks[from], reserve, 1 - from, ALL_RAILS, &bytes))
            job_progress(job);
        CALL(&job->ranks[from], commit, 1 - from, &(struct signature){0}, bytes);
    }
    for (int i = 0; i < 1000; i++, job_progress(job))
        ck_assert(!CALL(&job->ranks[0], settled)); /* rank 1 may yet receive */
    job_settle(job);
    job_end(job);
}
END_TEST

START_TEST(nothing_lands_in_a_buffer_after_the_group_has_failed)
{
    struct job *job = start(2, 1, PURPOSE_COLLECTIVES);
    static char source[MIB], destination[MIB];
    memset(source, 1, MIB);
    verbs_register(job->ranks[0].opened.verbs, source, MIB, NULL);
    verbs_register(job->ranks[1].opened.verbs, destination, MIB, NULL);
    long sends = fabric_counts.sends;
    for (;; job_progress(job)) {
        CALL(&job->ranks[0], lend, 1, ALL_RAILS, &(struct signature){0}, source, MIB);
        CALL(&job->ranks[1], peek, 0, destination, MIB);
        if (fabric_counts.sends == sends + 2) /* the record, and the read */
            break;
    }
    health_fail(&job->ranks[1].health, CT_ERROR_ABORTED, 1, "enough");
    CALL(&job->ranks[1], progress);
    for (int i = 0; i < 1000; i++)
        CALL(&job->ranks[0], progress);
    ck_assert_int_eq(destination[0], 0);
    job_end(job);
}
END_TEST

UNIT_SUITE("verbs traffic", every_size_arrives_in_order_whatever_a_device_takes_inline,
           small_messages_go_inline_and_mostly_unsignalled,
           only_the_rails_asked_for_are_opened_and_they_share_evenly,
           registered_buffers_are_not_copied, device_memory_moves_at_any_size_without_the_host,
           peers_that_do_not_receive_hold_up_no_other,
           a_rank_may_have_more_peers_than_were_provided_for,
           traffic_survives_the_loss_of_all_rails_but_one, a_lost_rail_shows_in_the_meter,
           losing_the_last_rail_names_the_peer, a_peer_that_leaves_matters_only_to_who_needs_it,
           ranks_can_close_on_messages_that_neither_received,
           nothing_lands_in_a_buffer_after_the_group_has_failed)
