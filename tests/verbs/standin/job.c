#include "tests/verbs/standin/job.h"

#include <stdio.h>
#include <stdlib.h>

static int allgather(void *context, const void *mine, void *all, size_t bytes)
{
    const struct rank *rank = context;
    struct job *job = rank->job;
    job->offered[rank->roster->rank] = mine;
    pthread_barrier_wait(&job->barrier);
    for (int from = 0; from < job->size; from++)
        memcpy((char *)all + from * bytes, job->offered[from], bytes);
    pthread_barrier_wait(&job->barrier);
    return 0;
}

static void *open_rank(void *argument)
{
    struct rank *rank = argument;
    ct_group_config group = {.allgather = allgather, .context = rank};
    fabric_host = rank->roster->rank;
    rank->opened = verbs_open(rank->roster, &group);
    return NULL;
}

static void *close_rank(void *argument)
{
    struct rank *rank = argument;
    if (rank->transport)
        CALL(rank, destroy);
    verbs_close(rank->opened.verbs);
    return NULL;
}

static void on_all_ranks(struct job *job, void *(*work)(void *))
{
    pthread_t threads[FABRIC_HOSTS];
    int size = job->size;
    for (int r = 0; r < size; r++)
        ck_assert_int_eq(pthread_create(&threads[r], NULL, work, &job->ranks[r]), 0);
    for (int r = 0; r < size; r++)
        pthread_join(threads[r], NULL);
}

static void find_seat(struct seat *seat, int rank, int planned_rails)
{
    seat_init(seat);
    snprintf(seat->host, sizeof seat->host, "n%d", rank);
    seat->rail_count = planned_rails;
    for (int rail = 0; rail < planned_rails; rail++)
        snprintf(seat->rails[rail].device, NIC_NAME_SIZE, "hca%d", rail);
}

static void introduce(struct job *job, int planned_rails)
{
    static struct card cards[FABRIC_HOSTS];
    struct seat seat;
    struct error error;
    for (int r = 0; r < job->size; r++) {
        find_seat(&seat, r, planned_rails);
        card_init(&cards[r], &seat, "lo");
        cards[r].job_rank = r;
        job->ranks[r].job = job;
        job->ranks[r].switchboard = switchboard_create(&cards[r].contact, &error);
        ck_assert_msg(job->ranks[r].switchboard, "%s", error.text);
    }
    for (int r = 0; r < job->size; r++) {
        struct rank *rank = &job->ranks[r];
        find_seat(&seat, r, planned_rails);
        rank->roster = roster_create(cards, r, job->size, &seat, &error);
        ck_assert_msg(rank->roster && health_init(&rank->health, rank->roster, &error) == 0 &&
                          switchboard_open(rank->switchboard, &rank->health, &error) == 0,
                      "%s", error.text);
    }
}

struct job *job_start(int size, int planned_rails, enum purpose lane)
{
    struct job *job = calloc(1, sizeof *job);
    job->size = size;
    pthread_barrier_init(&job->barrier, NULL, size);
    introduce(job, planned_rails);
    on_all_ranks(job, open_rank);
    const struct verbs_result *first = &job->ranks[0].opened;
    for (struct rank *rank = job->ranks; rank < job->ranks + size; rank++) {
        ck_assert_int_eq(rank->opened.outcome, first->outcome);
        ck_assert_int_eq(rank->opened.rail_count, first->rail_count);
        struct transport_config config = {.roster = rank->roster,
                                          .switchboard = rank->switchboard,
                                          .health = &rank->health,
                                          .purpose = lane};
        if (first->outcome == VERBS_READY)
            rank->transport = verbs_transport_create(rank->opened.verbs, &config, NULL);
        else
            ck_assert_str_eq(rank->opened.cause.text, first->cause.text);
    }
    return job;
}

void job_end(struct job *job)
{
    on_all_ranks(job, close_rank);
    for (struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
        switchboard_destroy(rank->switchboard);
        health_release(&rank->health);
        roster_destroy(rank->roster);
    }
    free(job);
    ck_assert_int_eq(fabric_counts.objects, 0);
}

void job_progress(struct job *job)
{
    for (struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++)
        if (rank->transport)
            CALL(rank, progress);
}

void job_settle(struct job *job)
{
    for (bool settled = false; !settled; job_progress(job)) {
        settled = true;
        for (struct rank *rank = job->ranks; rank < job->ranks + job->size; rank++) {
            if (health_status(&rank->health) != CT_OK)
                ck_abort_msg("%s", rank->health.reason.text);
            settled &= CALL(rank, settled);
        }
    }
}
