/* The rival: plain simulated annealing by swaps, for about a second. Takes the number of hosts and
 * the ring's length, reads a digit of tiers for each pair of hosts, and prints an order. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_HOSTS 512
#define STAGES 200
#define SWAPS_PER_STAGE 100000

static int count, ring, order[MAX_HOSTS];
static char tiers[MAX_HOSTS][MAX_HOSTS];

static int score_around(int slot)
{
    const char *from = tiers[order[slot]];
    int first = slot - slot % ring;
    int score = 10 * (from[order[first + (slot + 1) % ring]] +
                      from[order[first + (slot + ring - 1) % ring]]);
    score += slot >= ring ? from[order[slot - ring]] : 0;
    return score + (slot + ring < count ? from[order[slot + ring]] : 0);
}

static void swap(int a, int b)
{
    int host = order[a];
    order[a] = order[b];
    order[b] = host;
}

static void try_swap(double temperature)
{
    int a = 1 + (int)(lrand48() % (count - 1)), b = 1 + (int)(lrand48() % (count - 1));
    int before = score_around(a) + score_around(b);
    swap(a, b);
    int rise = score_around(a) + score_around(b) - before;
    if (rise > 0 && drand48() >= exp(-rise / temperature))
        swap(a, b);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    count = (int)strtol(argv[1], NULL, 10);
    ring = (int)strtol(argv[2], NULL, 10);
    if (count < 2 || count > MAX_HOSTS || ring < 1 || count % ring)
        return 2;
    for (int a = 0; a < count; a++) {
        order[a] = a;
        for (int b = 0; b < count; b++)
            tiers[a][b] = (char)(getchar() - '0');
    }
    for (int stage = 0; stage < STAGES; stage++)
        for (int i = 0; i < SWAPS_PER_STAGE; i++)
            try_swap(8 * pow(0.03, (double)stage / STAGES));
    for (int slot = 0; slot < count; slot++)
        printf("%d\n", order[slot]);
    return 0;
}
