/* A training job in miniature: each step computes, and then sums its gradients. It computes by
 * sleeping, as a host does while its GPU works, so that many ranks fit on a few cores.
 *
 *   -n STEPS  -c MILLISECONDS of computation  -b BYTES to sum  -s SEED of the jitter
 *   -l RANK   computes 20% longer
 *   -k RANK   is killed half-way; with -x the others then exit without any clean-up
 *   -g        sums along the rows and columns of a grid two ranks wide
 *   -G        the same, with the group of all ranks destroyed first
 *   -f RANK   exits three seconds before the others */
#include <colltopo.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct {
    long steps, milliseconds, bytes, seed, late, killed, first_out;
    bool exits_abruptly, has_grid, drops_world;
} job = {20, 100, 65536, 0, -1, -1, -1, false, false, false};

static void check(ct_status status)
{
    if (status == CT_OK)
        return;
    fprintf(stderr, "job: %s\n", ct_last_error());
    if (job.exits_abruptly)
        _exit(1);
    exit(1);
}

static void parse_options(int argc, char **argv)
{
    long *const numbers[128] = {
        ['n'] = &job.steps, ['c'] = &job.milliseconds, ['b'] = &job.bytes,    ['s'] = &job.seed,
        ['l'] = &job.late,  ['k'] = &job.killed,       ['f'] = &job.first_out};
    for (int option; (option = getopt(argc, argv, "n:c:b:s:l:k:f:xgG")) >= 0;) {
        if (option == '?')
            exit(2);
        if (numbers[option])
            *numbers[option] = strtol(optarg, NULL, 10);
        job.exits_abruptly |= option == 'x';
        job.has_grid |= option == 'g' || option == 'G';
        job.drops_world |= option == 'G';
    }
}

static void compute(int rank)
{
    double jitter = 0.97 + 0.06 * drand48();
    usleep((useconds_t)((double)job.milliseconds * 1000 * jitter * (rank == job.late ? 1.2 : 1)));
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    ct_group *world, *row = NULL, *column = NULL;
    check(ct_group_join(&world));
    int rank = ct_group_rank(world);
    srand48(job.seed * 100000 + rank);
    if (job.has_grid) {
        check(ct_group_split(world, rank / 2, 0, &row));
        check(ct_group_split(world, rank % 2, 0, &column));
    }
    if (job.drops_world) {
        ct_group_destroy(world);
        world = NULL;
    }

    size_t count = job.bytes / sizeof(float);
    float *gradients = calloc(count, sizeof *gradients);
    for (long step = 0; step < job.steps; step++) {
        compute(rank);
        if (rank == job.killed && step == job.steps / 2)
            raise(SIGKILL);
        if (row)
            check(ct_allreduce(row, gradients, gradients, count, CT_FLOAT32, CT_SUM, NULL));
        check(ct_allreduce(column ? column : world, gradients, gradients, count, CT_FLOAT32, CT_SUM,
                           NULL));
    }
    if (job.first_out >= 0 && rank != job.first_out)
        sleep(3);
    free(gradients);
    ct_group_destroy(row);
    ct_group_destroy(column);
    ct_group_destroy(world);
    return 0;
}
