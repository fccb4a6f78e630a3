/* Makes served collectives until one fails. It prints its events as the survivor program does.
 *
 * Usage: mpi_victim [RANK:MICROSECONDS...]
 * Each named rank is killed so long after the first collective. Before that, and in any call that
 * makes a communicator, the MPI library itself would wait for the dead for ever. */
#include <signal.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#include "tests/integration/mpi/programs/expect.h"

#define MOST_COUNT 65536

static int rank, size;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void arm(char *order)
{
    if (strtol(strsep(&order, ":"), NULL, 10) != rank)
        return;
    long delay = strtol(order, NULL, 10);
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {delay / 1000000, delay % 1000000 * 1000 + 1}};
    printf("doomed %.4f %d\n", now() + (double)delay / 1e6, rank);
    EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
           timer_settime(timer, 0, &when, NULL) == 0);
}

static int step(int number)
{
    static int data[MOST_COUNT];
    int count = MOST_COUNT >> number % 17, root = number % size;
    bool sums = number % 3 < 2;
    for (int i = 0; i < count; i++)
        data[i] = (rank + 1) * (i + number % 1000);
    int status = sums ? MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD)
                      : MPI_Bcast(data, count, MPI_INT, root, MPI_COMM_WORLD);
    for (int i = 0; i < count && status == MPI_SUCCESS; i++)
        EXPECT(data[i] == (sums ? size * (size + 1) / 2 : root + 1) * (i + number % 1000));
    return status;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    signal(SIGPIPE, SIG_IGN); /* Open MPI raises it when it writes to the dead */
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int status = step(0), length;
    for (int i = 1; i < argc; i++)
        arm(argv[i]);
    for (int number = 1; status == MPI_SUCCESS; number++)
        status = step(number);
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(status, text, &length);
    const char *words = strstr(text, "rank ");
    printf("missed %.4f %ld\nfailed %.4f %d %s\n", now(),
           words ? strtol(words + strlen("rank "), NULL, 10) : -1, now(), rank, text);
    _exit(0); /* MPI_Finalize would wait for the dead */
}
