/* sums ROUNDS [FILE]: checked allreduces of many sizes, in the whole group and in its even and odd
 * ranks at once. After ROUNDS it says "ready", goes on until FILE exists, and makes ROUNDS more. */
#include <colltopo.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST (1 << 19)

static void check(ct_status status)
{
    if (status == CT_OK)
        return;
    fprintf(stderr, "%s\n", ct_last_error());
    exit(1);
}

struct sum {
    ct_group *group;
    size_t count;
    int round;
    ct_request *request;
    union {
        double wide[MOST];
        uint8_t narrow[MOST];
    } input, output;
};

/* Bytes leave streams unaligned for the next call, and an average scales its result. */
static void start(struct sum *sum, int round)
{
    static const size_t counts[] = {MOST, 1, MOST - 3, 70001, 17};
    int rank = ct_group_rank(sum->group);
    void *output = round % 2 ? &sum->input : &sum->output;
    sum->round = round;
    sum->count = counts[round % 5];
    for (size_t i = 0; i < sum->count; i++)
        if (round % 3)
            sum->input.wide[i] = (double)(i + round) + 2 * rank;
        else
            sum->input.narrow[i] = (uint8_t)(i + round + rank);
    check(ct_allreduce(sum->group, &sum->input, output, sum->count,
                       round % 3 ? CT_FLOAT64 : CT_UINT8, round % 3 ? CT_AVERAGE : CT_SUM,
                       &(ct_options){.request = &sum->request}));
}

static void finish(struct sum *sum)
{
    int size = ct_group_size(sum->group), round = sum->round;
    const void *output = round % 2 ? &sum->input : &sum->output;
    check(ct_wait(sum->request));
    for (size_t i = 0; i < sum->count; i++)
        if (round % 3 ? ((const double *)output)[i] != (double)(i + round) + size - 1
                      : ((const uint8_t *)output)[i] !=
                            (uint8_t)((i + round) * size + size * (size - 1) / 2)) {
            fprintf(stderr, "round %d: element %zu is wrong\n", round, i);
            exit(1);
        }
}

static void run(struct sum *sums, int rounds)
{
    static int round;
    for (int end = round + rounds; round < end; round++) {
        start(&sums[0], round);
        start(&sums[1], round + 1);
        finish(&sums[1]);
        finish(&sums[0]);
    }
}

int main(int argc, char **argv)
{
    static struct sum sums[2];
    int rounds = argc > 1 ? atoi(argv[1]) : 0;
    check(ct_group_join(&sums[0].group));
    int rank = ct_group_rank(sums[0].group);
    check(ct_group_split(sums[0].group, rank % 2, 0, &sums[1].group));
    run(sums, rounds);
    if (rank == 0)
        puts("ready");
    fflush(stdout);
    for (uint8_t stops = argc < 3; !stops; run(sums, 1)) {
        stops = access(argv[2], F_OK) == 0;
        check(ct_allreduce(sums[0].group, &stops, &stops, 1, CT_UINT8, CT_MAX, NULL));
    }
    run(sums, argc > 2 ? rounds : 0);
    ct_group_destroy(sums[1].group);
    ct_group_destroy(sums[0].group);
    return 0;
}
