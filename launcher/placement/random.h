/* Searches draw from a fixed sequence, so that equal requests give equal plans. */
#ifndef LAUNCHER_PLACEMENT_RANDOM_H
#define LAUNCHER_PLACEMENT_RANDOM_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (*state >> 32) * bound >> 32;
}

/* Whether annealing takes a move that raises the cost by `rise`. */
static inline bool random_accepts(uint64_t *state, double rise, double temperature)
{
    return rise <= 0 || (rise < 16 * temperature &&
                         random_below(state, 1 << 24) < (1 << 24) * exp(-rise / temperature));
}

#endif
