/* One thread drives a sender and a receiver, on a device that completes each request as it is
 * posted and reads no data. So the times are those of both ends together, from the stream down. */
#include <time.h>

#include "tests/support/verbs/objects.h"
#include "tests/unit/runtime/verbs/job.h"
#include "topo/base/array.h"

#define ROUNDS 9
#define LEAST_GB_PER_SECOND 50
#define MOST_NS_A_MESSAGE 300

/* A division would cost the device more than anything that the transport does. */
#define RING 256

static struct ibv_wc *complete(const struct ibv_qp *qp, uint64_t id)
{
    struct ring *ring = (struct ring *)qp->send_cq;
    struct ibv_wc *completion = &ring->entries[ring->added++ % RING].wc;
    completion->wr_id = id;
    completion->status = IBV_WC_SUCCESS;
    completion->qp_num = qp->qp_num;
    return completion;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **refused)
{
    (void)refused;
    if (wr->opcode == IBV_WR_SEND_WITH_IMM) {
        struct pair *peer = pairs[((struct pair *)qp)->route.dest_qp_num];
        struct receives *receives = peer->receives;
        REQUIRE(receives->taken < receives->posted && receives->room == RING);
        size_t index = receives->taken++ % RING;
        memcpy((void *)receives->items[index].sge.addr, (void *)wr->sg_list->addr,
               wr->sg_list->length);
        struct ibv_wc *completion = complete(&peer->qp, receives->items[index].id);
        completion->byte_len = wr->sg_list->length;
        completion->imm_data = wr->imm_data;
    }
    if (wr->send_flags & IBV_SEND_SIGNALED)
        complete(qp, wr->wr_id);
    return 0;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **refused)
{
    (void)refused;
    struct receives *receives = &((struct shared *)srq)->receives;
    size_t index = receives->posted++ % RING;
    receives->items[index].id = wr->wr_id;
    receives->items[index].sge.addr = wr->sg_list->addr;
    return 0;
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *completions)
{
    struct ring *ring = (struct ring *)cq;
    int count = 0;
    while (count < room && ring->taken < ring->added)
        completions[count++] = ring->entries[ring->taken++ % RING].wc;
    return count;
}

static void move(struct job *job, size_t bytes)
{
    static char source[64 << 20], destination[64 << 20];
    struct rank *from = &job->ranks[0], *to = &job->ranks[1];
    struct transfer send = {.data = source, .bytes = bytes},
                    receive = {.data = destination, .bytes = bytes};
    tag_space_receive(&to->space, 0, &receive);
    tag_space_send(&from->space, 1, &send);
    do {
        worker_send(&from->worker);
        worker_receive(&to->worker);
        worker_send(&to->worker);
        if (send.left || receive.left || from->worker.active)
            worker_receive(&from->worker);
    } while (send.left || receive.left);
}

static struct job *start(int rails, unsigned paging)
{
    fabric_create(rails, 1);
    for (int i = 0; i < 2 * rails; i++)
        adapters[i % 2][i / 2].paging = paging;
    struct job *job = job_start(2, rails);
    move(job, 16 << 20);
    job_flush(job);
    for (int i = 0; i < 1000; i++)
        job_progress(job);
    for (int i = 0; i < 2 * rails; i++) {
        struct ibv_context_ops *ops = &job->ranks[i % 2].verbs->ports[i / 2].context->ops;
        ops->post_send = post_send;
        ops->post_srq_recv = post_srq_recv;
        ops->poll_cq = poll_cq;
    }
    return job;
}

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median_ns(struct job *job, size_t bytes, int count)
{
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double before = cpu_ns();
        for (int i = 0; i < count; i++)
            move(job, bytes);
        times[round] = (cpu_ns() - before) / count;
    }
    job_expect_health(job);
    qsort(times, ROUNDS, sizeof *times, compare_times);
    return times[ROUNDS / 2];
}

START_TEST(one_core_feeds_a_fast_link)
{
    static const size_t sizes[] = {256 << 10, 1 << 20, 64 << 20};
    double slowest_small = 0, least_rate = 1e9;
    for (int rails = 1; rails <= 2; rails++) {
        struct job *job = start(rails, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
        double small = median_ns(job, 8, 100000);
        printf("%d rails: 8 B in %.0f ns", rails, small);
        slowest_small = MAX(slowest_small, small);
        for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
            double rate =
                (double)sizes[i] / median_ns(job, sizes[i], (int)((4UL << 30) / sizes[i]));
            printf("; %zu KiB at %.0f GB/s", sizes[i] >> 10, rate);
            least_rate = MIN(least_rate, rate);
        }
        printf("\n");
        fflush(stdout);
        job_end(job);
    }
    ck_assert_double_lt(slowest_small, MOST_NS_A_MESSAGE);
    ck_assert_double_ge(least_rate, LEAST_GB_PER_SECOND);
}
END_TEST

UNIT_SUITE("verbs on a null device", one_core_feeds_a_fast_link)
