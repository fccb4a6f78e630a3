/* Scenarios with several teams, or with ranks far apart in time. */
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "tests/integration/runtime/scenario.h"

#define TEAMS 10000

static ct_status sum_ranks(ct_group *team)
{
    int sum = rank;
    TRY(ct_allreduce(team, &sum, &sum, 1, CT_INT32, CT_SUM, NULL));
    REQUIRE(sum == size * (size - 1) / 2);
    return CT_OK;
}

static ct_status many(void)
{
    static ct_group *teams[TEAMS];
    int threads = 0, descriptors = 0;
    for (int i = 0; i < TEAMS; i++) {
        TRY(ct_group_split(group, 0, (rank + i) % size, &teams[i]));
        TRY(sum_ranks(teams[i]));
        if (i != 2 * size)
            continue;
        usleep(1200000); /* every two ranks have met, and their heartbeats are set up */
        threads = count_entries("/proc/self/task");
        descriptors = count_entries("/proc/self/fd");
    }
    REQUIRE(count_entries("/proc/self/task") == threads &&
            count_entries("/proc/self/fd") <= descriptors);
    for (int i = 0; i < TEAMS; i++) {
        TRY(sum_ranks(teams[i]));
        ct_group_destroy(teams[i]);
    }
    return CT_OK;
}

/* Neighbours start and wait for two teams' large collectives in opposite orders. */
static ct_status independent(void)
{
    static char data[2][6 << 20];
    ct_group *teams[2] = {group};
    ct_request *requests[2];
    TRY(ct_group_split(group, 0, -rank, &teams[1]));
    memset(data, 1, sizeof data);
    for (int turn = 0, i = rank % 2; turn < 2; turn++, i = !i)
        TRY(ct_allreduce(teams[i], data[i], data[i], sizeof *data, CT_INT8, CT_SUM,
                         &(ct_options){.request = &requests[i]}));
    TRY(ct_wait(requests[rank % 2]));
    TRY(ct_wait(requests[!(rank % 2)]));
    REQUIRE(data[0][0] == size && memcmp(data, *data + 1, sizeof data - 1) == 0);
    ct_group_destroy(teams[1]);
    return CT_OK;
}

static ct_status outlive_a_failed_team(void)
{
    ct_group *team;
    TRY(ct_group_split(group, 0, rank, &team));
    if (rank == 1)
        ct_group_abort(team, "only this team");
    REQUIRE(ct_barrier(team, NULL) == CT_ERROR_ABORTED);
    ct_group_destroy(team);
    return sum_ranks(group);
}

/* The first ranks are through a sound broadcast, and have found a mismatch in the next call, when
 * the last one comes to that broadcast. */
static ct_status mismatch_ahead(void)
{
    int value = rank == 0 ? 7 : 0;
    TRY(sum_ranks(group));
    TRY(ct_broadcast(group, &value, 1, CT_INT32, 0, NULL));
    usleep(rank == size - 1 ? 700000 : 0);
    value = rank == 0 ? 8 : 0;
    TRY(ct_broadcast(group, &value, 1, CT_INT32, 0, NULL));
    REQUIRE(value == 8);
    REQUIRE(ct_allreduce(group, &value, &value, 1, CT_INT32, rank ? CT_MAX : CT_SUM, NULL) ==
            CT_ERROR_MISMATCH);
    return CT_OK;
}

static void *send_token(void *team)
{
    REQUIRE(ct_send(team, "x", 1, CT_INT8, 1, NULL) == CT_OK);
    return NULL;
}

/* The answer shows that the other thread's send is done, though it may not have returned. */
static ct_status destroy_while_returning(void)
{
    for (int i = 0; i < 300; i++) {
        ct_group *team;
        pthread_t sender;
        TRY(ct_group_split(group, 0, rank, &team));
        bool sends = rank == 0;
        if (sends)
            pthread_create(&sender, NULL, send_token, team);
        if (rank == 1)
            TRY(ct_recv(team, &(char){0}, 1, CT_INT8, 0, NULL));
        TRY(sum_ranks(group));
        ct_group_destroy(team);
        if (sends)
            pthread_join(sender, NULL);
    }
    return CT_OK;
}

/* No data has moved, so the connections for it are still to be made. */
static ct_status pause_before_first_call(void)
{
    puts("ready");
    getchar();
    return sum_ranks(group);
}

/* Rank 1 takes the large message only after the small ones, and those only after a barrier. */
static ct_status pass_unreceived_data(void)
{
    static char large[8 << 20], small[4096];
    ct_group *team;
    ct_request *request = NULL;
    TRY(ct_group_split(group, 0, rank, &team));
    if (rank == 0)
        TRY(ct_send(team, large, sizeof large, CT_INT8, 1, &(ct_options){.request = &request}));
    for (int i = 0; rank == 0 && i < 20; i++)
        TRY(ct_send(group, small, sizeof small, CT_INT8, 1, NULL));
    TRY(ct_barrier(group, NULL));
    for (int i = 0; rank == 1 && i < 20; i++)
        TRY(ct_recv(group, small, sizeof small, CT_INT8, 0, NULL));
    if (rank == 1)
        TRY(ct_recv(team, large, sizeof large, CT_INT8, 0, NULL));
    if (request)
        TRY(ct_wait(request));
    ct_group_destroy(team);
    return CT_OK;
}

/* Rank 0 blames rank 1 in one team, and then ends with a send to it in another. */
static ct_status send_last_after_failure(void)
{
    static char data[400000];
    ct_group *team;
    TRY(ct_group_split(group, 0, rank, &team));
    REQUIRE(rank != 0 || ct_recv(team, data, 1, CT_INT8, 1, NULL) == CT_ERROR_PEER);
    ct_group_destroy(team);
    TRY(ct_barrier(group, NULL));
    data[sizeof data - 1] = (char)(rank == 0);
    TRY(ct_broadcast(group, data, sizeof data, CT_INT8, 0, NULL));
    REQUIRE(data[sizeof data - 1] == 1);
    return CT_OK;
}

const struct scenario team_scenarios[] = {{"unreceived-data", pass_unreceived_data},
                                          {"send-last-after-failure", send_last_after_failure},
                                          {"many-teams", many},
                                          {"independent-teams", independent},
                                          {"outlive-a-failed-team", outlive_a_failed_team},
                                          {"mismatch-ahead", mismatch_ahead},
                                          {"destroy-while-returning", destroy_while_returning},
                                          {"pause", pause_before_first_call},
                                          {0}};
