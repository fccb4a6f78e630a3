/* Hides a training step's gradient allreduce behind its backward pass.
 *
 * Each layer's gradients are one bucket. As soon as a bucket is computed, its allreduce starts in
 * the background, and the next layer's arithmetic goes on. Only arithmetic that lasts as long can
 * hide it, so the batch is first grown until it takes half as long again.
 *
 *   cc -O2 overlap.c $(pkg-config --cflags --libs colltopo) -o overlap
 *   srun -N2 --coll-topo ./overlap
 */
#include <colltopo.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LAYERS = 16,
    WIDTH = 384, /* a layer has WIDTH x WIDTH weights */
    SAMPLES = 256,
    MOST_REPEATS = 64,
    STEPS = 9,
};

enum style {
    COMPUTE_ONLY,
    COMMUNICATE_ONLY,
    OVERLAPPED,
    STYLES
};

static float activations[SAMPLES][WIDTH], errors[SAMPLES][WIDTH], gradients[LAYERS][WIDTH][WIDTH];
static int repeats = 1; /* of the samples, in a batch */

static void check(ct_status status)
{
    if (status == CT_OK)
        return;
    fprintf(stderr, "overlap: %s\n", ct_last_error());
    exit(1);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* The gradient of a linear layer: its activations, transposed, times its errors. */
static void backward(int layer)
{
    for (int in = 0; in < WIDTH; in++) {
        float row[WIDTH] = {0};
        for (int i = 0; i < repeats * SAMPLES; i++)
            for (int out = 0; out < WIDTH; out++)
                row[out] += activations[i % SAMPLES][in] * errors[i % SAMPLES][out];
        for (int out = 0; out < WIDTH; out++)
            gradients[layer][in][out] = row[out] / (float)repeats;
    }
}

/* Returns the seconds that the slowest rank took. */
static double step(ct_group *group, enum style style)
{
    ct_request *requests[LAYERS];
    check(ct_barrier(group, NULL));
    double start = now();
    for (int layer = LAYERS - 1; layer >= 0; layer--) {
        if (style != COMMUNICATE_ONLY)
            backward(layer);
        if (style != COMPUTE_ONLY)
            check(ct_allreduce(group, gradients[layer], gradients[layer], (size_t)WIDTH * WIDTH,
                               CT_FLOAT32, CT_AVERAGE, &(ct_options){.request = &requests[layer]}));
    }
    for (int layer = 0; layer < LAYERS && style != COMPUTE_ONLY; layer++)
        check(ct_wait(requests[layer]));
    double seconds = now() - start;
    check(ct_allreduce(group, &seconds, &seconds, 1, CT_FLOAT64, CT_MAX, NULL));
    return seconds;
}

static void print_times(const double seconds[STYLES])
{
    static const char *const names[] = {"arithmetic alone", "communication alone", "overlapped"};
    for (int style = 0; style < STYLES; style++)
        printf("%-22s%6.0f ms\n", names[style], seconds[style] * 1e3);
    double exposed = seconds[OVERLAPPED] - seconds[COMPUTE_ONLY];
    printf("%-22s%6.0f%%\n", "communication hidden",
           100 - 100 * exposed / seconds[COMMUNICATE_ONLY]);
}

/* Other work on the machine can only add time, so the quickest step is the truest. */
static double quickest_step(ct_group *group, enum style style, double so_far)
{
    double seconds = step(group, style);
    return so_far > 0 && so_far < seconds ? so_far : seconds;
}

int main(void)
{
    ct_group *group;
    check(ct_group_join(&group));
    int rank = ct_group_rank(group), ranks = ct_group_size(group);
    for (int sample = 0; sample < SAMPLES; sample++) {
        for (int i = 0; i < WIDTH; i++) {
            activations[sample][i] = (float)rank + 1;
            errors[sample][i] = 1.0F / SAMPLES;
        }
    }

    double communication = step(group, COMMUNICATE_ONLY), seconds[STYLES] = {0}, arithmetic = 0;
    for (int i = 0; i < STEPS; i++)
        arithmetic = quickest_step(group, COMPUTE_ONLY, arithmetic);
    while (repeats < MOST_REPEATS && repeats * arithmetic < 1.5 * communication)
        repeats++;

    for (int i = 0; i < STEPS; i++)
        for (int style = 0; style < STYLES; style++)
            seconds[style] = quickest_step(group, style, seconds[style]);
    ct_group_destroy(group);

    float mean = ((float)ranks + 1) / 2;
    for (int layer = 0; layer < LAYERS; layer++) {
        if (gradients[layer][WIDTH - 1][WIDTH - 1] != mean) {
            fprintf(stderr, "overlap: rank %d has a wrong gradient in layer %d\n", rank, layer);
            return 1;
        }
    }
    if (rank == 0)
        print_times(seconds);
    return 0;
}
