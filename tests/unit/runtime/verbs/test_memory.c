/* How the device reaches the program's buffers. */
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/runtime/verbs/job.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define ROOM (9 * MIB)
#define IMPLICIT (IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT)

static const unsigned pagings[] = {0, IBV_ODP_SUPPORT, IMPLICIT};
static char *source, *destination;
static size_t moved_in_place; /* by the device's own account */

static void count_read(uintptr_t from, uintptr_t into, size_t bytes)
{
    if (from - (uintptr_t)source < ROOM &&
        from - (uintptr_t)source == into - (uintptr_t)destination)
        moved_in_place += bytes;
}

static char *map(char *where)
{
    return mmap(where, ROOM, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);
}

static void create(unsigned paging)
{
    fabric_create(2, 1);
    fabric_on_read = count_read;
    for (int i = 0; i < 4; i++)
        adapters[i / 2][i % 2].paging = paging;
    source = map(source);
    destination = map(destination);
}

static uint64_t copied(const struct job *job)
{
    return worker_count_copies(&job->ranks[0].worker).copied +
           worker_count_copies(&job->ranks[1].worker).copied;
}

/* The receiver is late. Returns how much the device moved from buffer to buffer. */
static size_t move(struct job *job, size_t bytes)
{
    static char filling;
    struct transfer send = {.data = source, .bytes = bytes},
                    receive = {.data = destination, .bytes = bytes};
    memset(source, ++filling, bytes);
    moved_in_place = 0;
    tag_space_send(&job->ranks[0].space, 1, &send);
    for (int i = 0; i < 1500; i++)
        job_progress(job);
    for (tag_space_receive(&job->ranks[1].space, 0, &receive); send.left || receive.left;
         job_expect_health(job))
        job_progress(job);
    ck_assert(memcmp(source, destination, bytes) == 0);
    return moved_in_place;
}

START_TEST(large_messages_are_never_copied)
{
    static const size_t sizes[] = {256 * KIB, 300001, MIB + 8, 2 * MIB + 1, ROOM};
    for (size_t i = 0; i < ARRAY_LENGTH(pagings); i++) {
        create(pagings[i]);
        struct job *job = job_start(2, 2);
        for (size_t k = 0; k < ARRAY_LENGTH(sizes); k++)
            ck_assert_uint_eq(move(job, sizes[k]), sizes[k]);
        ck_assert_uint_eq(copied(job), 0);
        job_end(job);
    }
}
END_TEST

START_TEST(many_reads_are_on_their_way_at_once)
{
    create(0);
    struct job *job = job_start(2, 1);
    struct transfer send = {.data = source, .bytes = ROOM},
                    receive = {.data = destination, .bytes = ROOM};
    move(job, MIB);
    tag_space_receive(&job->ranks[1].space, 0, &receive);
    tag_space_send(&job->ranks[0].space, 1, &send);
    worker_send(&job->ranks[1].worker);
    for (int i = 0; i < 1000; i++)
        rank_progress(&job->ranks[0]);
    rank_progress(&job->ranks[1]);
    ck_assert_int_ge(fabric_counts.most_reads, 4);
    job_end(job);
}
END_TEST

START_TEST(nothing_stays_pinned_for_the_program_to_free_remap_or_fork)
{
    for (size_t i = 0; i < ARRAY_LENGTH(pagings); i++) {
        create(pagings[i]);
        struct job *job = job_start(2, 2);
        size_t own = adapters[0][0].pinned;
        move(job, ROOM);
        long registrations = fabric_counts.registrations;
        for (int round = 0; round < 4; round++) {
            for (int k = 0; k < 4; k++)
                ck_assert_uint_eq(adapters[k / 2][k % 2].pinned, own);
            if (round % 2 && fork() == 0)
                _exit(0);
            wait(NULL);
            munmap(source, ROOM);
            source = map(source);
            destination = map(destination);
            ck_assert_uint_eq(move(job, ROOM), ROOM);
        }
        /* A range may be new to a rail, if the stripes fall otherwise. */
        ck_assert_int_eq(fabric_counts.registrations - registrations <= 4, pagings[i] != 0);
        job_end(job);
    }
}
END_TEST

static uint64_t readable(int host)
{
    return adapters[host][0].readable + adapters[host][1].readable;
}

/* Returns how much the CPU copied. */
static uint64_t move_watching_keys(struct job *job, size_t bytes)
{
    struct transfer send = {.data = source, .bytes = bytes},
                    receive = {.data = destination, .bytes = bytes};
    uint64_t before = copied(job);
    memset(source, (char)bytes, bytes);
    tag_space_receive(&job->ranks[1].space, 0, &receive);
    for (tag_space_send(&job->ranks[0].space, 1, &send); send.left || receive.left;
         job_expect_health(job)) {
        job_progress(job);
        bool in_place = copied(job) == before;
        if (readable(0) > (in_place ? send.left : bytes) || readable(1) > 0)
            ck_abort_msg("peers can read %" PRIu64 " and %" PRIu64 " bytes, with %zu left to send",
                         readable(0), readable(1), send.left);
    }
    ck_assert(memcmp(source, destination, bytes) == 0);
    job_flush(job);
    for (int i = 0; i < 1000; i++)
        job_progress(job);
    ck_assert_uint_eq(readable(0), 0);
    return copied(job) - before;
}

START_TEST(a_peer_can_read_only_what_is_on_its_way)
{
    for (size_t i = 0; i < 6 * ARRAY_LENGTH(pagings); i++) {
        create(pagings[i / 6]);
        for (int k = 0; k < 4; k++) {
            adapters[k / 2][k % 2].without_windows = i % 3 == 1;
            adapters[k / 2][k % 2].windows_cannot_page = i % 3 == 2;
        }
        bool pins = i % 2, pages = pagings[i / 6] && i % 3 == 0;
        fabric_fork_status = pins ? IBV_FORK_UNNEEDED : IBV_FORK_DISABLED;
        struct job *job = job_start(2, 2);
        move_watching_keys(job, 100 * KIB + 1);
        ck_assert_int_eq(move_watching_keys(job, 3 * MIB + 2) == 0, pins || pages);
        job_end(job);
    }
}
END_TEST

static void expect_copies(struct job *job)
{
    ck_assert_uint_eq(move(job, 3 * MIB + 5), 0);
    ck_assert_uint_ge(copied(job), 3 * MIB);
    job_end(job);
}

START_TEST(what_cannot_be_pinned_is_copied)
{
    create(0);
    fabric_fork_status = IBV_FORK_DISABLED;
    expect_copies(job_start(2, 2));

    for (int host = 0; host < 2; host++) {
        create(0);
        struct job *job = job_start(2, 2);
        adapters[host][0].pin_limit = adapters[host][1].pin_limit = adapters[host][0].pinned;
        expect_copies(job);
    }
}
END_TEST

START_TEST(the_user_may_forgo_paging_or_pinning)
{
    create(IMPLICIT);
    setenv("COLL_TOPO_IB_MEMORY", "copy", 1);
    expect_copies(job_start(2, 2));

    setenv("COLL_TOPO_IB_MEMORY", "pin", 1);
    struct job *job = job_start(2, 2);
    long before = fabric_counts.registrations;
    ck_assert_uint_eq(move(job, 2 * MIB), 2 * MIB);
    ck_assert_int_eq(fabric_counts.registrations - before, 4);
    job_end(job);
}
END_TEST

START_TEST(a_registered_buffer_is_not_pinned_again)
{
    create(0);
    struct job *job = job_start(2, 2);
    rank_register(&job->ranks[0], source, ROOM, -1);
    rank_register(&job->ranks[1], destination, ROOM, -1);
    long before = fabric_counts.registrations;
    ck_assert_uint_eq(move(job, ROOM), ROOM);
    ck_assert_int_eq(fabric_counts.registrations, before);
    job_end(job);
}
END_TEST

START_TEST(a_large_send_to_a_small_receive_is_a_mismatch)
{
    create(0);
    struct job *job = job_start(2, 2);
    struct transfer send = {.signature.count = MIB, .data = source, .bytes = MIB},
                    receive = {.signature.count = 8, .data = destination, .bytes = 8};
    tag_space_send(&job->ranks[0].space, 1, &send);
    tag_space_receive(&job->ranks[1].space, 0, &receive);
    while (health_status(&job->ranks[1].health) == CT_OK)
        job_progress(job);
    ck_assert_int_eq(health_status(&job->ranks[1].health), CT_ERROR_MISMATCH);
    job_end(job);
}
END_TEST

START_TEST(a_large_send_fills_many_small_receives)
{
    create(0);
    struct job *job = job_start(2, 2);
    struct transfer send = {.signature.sequence = 1, .data = source, .bytes = 256 * KIB};
    memset(source, 1, send.bytes);
    tag_space_send(&job->ranks[0].space, 1, &send);
    for (size_t at = 0; at < send.bytes; at += 64 * KIB) {
        struct transfer part = {
            .signature.sequence = 1, .data = destination + at, .bytes = 64 * KIB};
        for (tag_space_receive(&job->ranks[1].space, 0, &part); part.left; job_expect_health(job))
            job_progress(job);
    }
    ck_assert(memcmp(source, destination, send.bytes) == 0);
    job_end(job);
}
END_TEST

START_TEST(a_send_is_complete_although_its_receiver_leaves_at_once)
{
    create(0);
    struct job *job = job_start(2, 1);
    struct worker *sender = &job->ranks[0].worker;
    struct transfer send = {.data = source, .bytes = MIB},
                    receive = {.data = destination, .bytes = MIB};
    tag_space_send(&job->ranks[0].space, 1, &send);
    for (tag_space_receive(&job->ranks[1].space, 0, &receive);
         job->ranks[1].space.streams->placing == 0;)
        job_progress(job);
    while (receive.left)
        rank_progress(&job->ranks[1]);
    worker_wind_down(&job->ranks[1].worker, WORKER_LEAVING);
    while (!worker_is_settled(&job->ranks[1].worker))
        rank_progress(&job->ranks[1]);
    worker_receive(sender);
    worker_send(sender);
    ck_assert(worker_has_lost(sender, 1) && send.left == 0);
    job_end(job);
}
END_TEST

UNIT_SUITE("verbs memory", large_messages_are_never_copied, many_reads_are_on_their_way_at_once,
           nothing_stays_pinned_for_the_program_to_free_remap_or_fork,
           a_peer_can_read_only_what_is_on_its_way, what_cannot_be_pinned_is_copied,
           the_user_may_forgo_paging_or_pinning, a_registered_buffer_is_not_pinned_again,
           a_large_send_to_a_small_receive_is_a_mismatch, a_large_send_fills_many_small_receives,
           a_send_is_complete_although_its_receiver_leaves_at_once)
