/* Joins, splits and sums, and shrinks after each failure, until only so many ranks are left.
 *
 * Usage: survivor SIZE [RANK:CALL:MICROSECONDS:SIGNAL...]
 * Each named rank gets its signal so long after it first enters that call: join, split, sum or
 * shrink. A join counts from its first word to the launcher. The program prints "EVENT TIME ..."
 * for these events:
 *
 * - armed                      its signal is due at TIME
 * - ready                      its first step is done
 * - failed CALL JOB_RANK TEXT  with the job-wide rank at fault, or -1
 * - shrunk SIZE
 * - evicted TEXT
 * - done MEMBERS               a bit for each job-wide rank */
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "tests/integration/runtime/scenario.h"

#define MOST_RANKS 64
#define COUNT 16384

ct_group *group;
int rank; /* in the job */

static struct {
    char call[16];
    long microseconds;
    int signal;
} fault;

/* What all ranks of a group must have in common. */
static struct history {
    int rank, splits, shrinks;
} own, everyone[MOST_RANKS];
static bool knows_everyone;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void enter(const char *call)
{
    if (strcmp(call, fault.call) != 0)
        return;
    fault.call[0] = '\0';
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = fault.signal};
    struct itimerspec when = {
        .it_value = {fault.microseconds / 1000000, fault.microseconds % 1000000 * 1000 + 1}};
    printf("armed %.4f\n", now() + (double)fault.microseconds / 1e6);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
            timer_settime(timer, 0, &when, NULL) == 0);
}

/* It replaces libc's for the runtime, which is linked in. */
ssize_t send(int fd, const void *data, size_t bytes, int flags)
{
    static atomic_flag has_sent = ATOMIC_FLAG_INIT;
    ssize_t sent = sendto(fd, data, bytes, flags, NULL, 0);
    if (!atomic_flag_test_and_set(&has_sent))
        enter("join");
    return sent;
}

static ct_status note(const char *call, ct_status status)
{
    int culprit = ct_group_failed_rank(group);
    if (status != CT_OK)
        printf("failed %.4f %s %d %s\n", now(), call,
               culprit < 0 || !own.shrinks ? culprit
               : knows_everyone            ? everyone[culprit].rank
                                           : -1,
               ct_last_error());
    REQUIRE(status == CT_OK || (status == CT_ERROR_PEER && (!group || culprit >= 0)));
    return status;
}

static ct_status compare_histories(void)
{
    TRY(note("gather", ct_allgather(group, &own, everyone, sizeof own, CT_UINT8, NULL)));
    knows_everyone = true;
    for (int i = 0; i < ct_group_size(group); i++)
        REQUIRE(everyone[i].splits == own.splits && everyone[i].shrinks == own.shrinks &&
                (i == 0 || everyone[i].rank > everyone[i - 1].rank));
    return CT_OK;
}

/* `team` has every `stride`th rank of the group. */
static ct_status sum(ct_group *team, int stride)
{
    static int data[COUNT];
    int expected = 0;
    for (int i = ct_group_rank(group) % stride; i < ct_group_size(group); i += stride)
        expected += everyone[i].rank + 1;
    for (int i = 0; i < COUNT; i++)
        data[i] = (rank + 1) * (i + own.splits % 1000);
    TRY(ct_allreduce(team, data, data, COUNT, CT_INT32, CT_SUM, NULL));
    for (int i = 0; i < COUNT; i++)
        REQUIRE(data[i] == expected * (i + own.splits % 1000));
    return CT_OK;
}

/* A failure in a half shows in the whole group too. */
static ct_status step(void)
{
    ct_group *half;
    if (!knows_everyone)
        TRY(compare_histories());
    enter("split");
    TRY(note("split", ct_group_split(group, ct_group_rank(group) % 2, 0, &half)));
    own.splits++;
    ct_request *request;
    TRY(ct_barrier(group, &(ct_options){.request = &request}));
    enter("sum");
    sum(half, 2);
    ct_group_destroy(half);
    TRY(note("sum", ct_wait(request)));
    return note("sum", sum(group, 1));
}

static ct_status recover(void)
{
    ct_group *smaller;
    enter("shrink");
    ct_status status = ct_group_shrink(group, &smaller);
    if (status != CT_OK) {
        printf("evicted %.4f %s\n", now(), ct_last_error());
        return status;
    }
    own.shrinks++;
    ct_group_destroy(group);
    group = smaller;
    knows_everyone = false;
    printf("shrunk %.4f %d\n", now(), ct_group_size(group));
    return CT_OK;
}

static ct_status run(int last_size)
{
    ct_status status = note("join", ct_group_join(&group));
    for (bool ready = false;;) {
        if (status != CT_OK)
            TRY(recover());
        if ((status = step()) != CT_OK)
            continue;
        if (!ready)
            printf("ready %.4f\n", now());
        ready = true;
        if (ct_group_size(group) <= last_size)
            break;
    }
    unsigned long long members = 0;
    for (int i = 0; i < ct_group_size(group); i++)
        members |= 1ULL << everyone[i].rank;
    printf("done %.4f %llu\n", now(), members);
    return CT_OK;
}

static void read_fault(char *text)
{
    if (strtol(strsep(&text, ":"), NULL, 10) != rank)
        return;
    snprintf(fault.call, sizeof fault.call, "%s", strsep(&text, ":"));
    fault.microseconds = strtol(strsep(&text, ":"), NULL, 10);
    fault.signal = (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    const char *number = getenv("COLL_TOPO_RANK");
    REQUIRE(argc > 1 && number);
    own.rank = rank = (int)strtol(number, NULL, 10);
    for (int i = 2; i < argc; i++)
        read_fault(argv[i]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    int descriptors = count_entries("/proc/self/fd");
    ct_status status = run((int)strtol(argv[1], NULL, 10));
    ct_group_destroy(group);
    REQUIRE(count_entries("/proc/self/fd") == descriptors);
    return status != CT_OK;
}
