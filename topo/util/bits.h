/* Sets of CPU or NUMA numbers, as topology files spell them. */
#ifndef TOPO_UTIL_BITS_H
#define TOPO_UTIL_BITS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define BITS_SIZE 8192

struct bits {
    uint32_t words[BITS_SIZE / 32];
};

static inline bool bits_has(const struct bits *bits, int number)
{
    return number >= 0 && number < BITS_SIZE && bits->words[number / 32] >> number % 32 & 1;
}

static inline void bits_add(struct bits *bits, int number)
{
    bits->words[number / 32] |= UINT32_C(1) << number % 32;
}

/* The least member above `number`, or -1. */
int bits_next(const struct bits *bits, int number);

/* "0x000000ff,,0x0000000f" or "ff,00000000,0000000f". These return false if it is malformed. */
bool bits_parse_mask(struct bits *bits, const char *text);
/* "0-23,48-71". */
bool bits_parse_list(struct bits *bits, const char *text);
void bits_print_list(const struct bits *bits, FILE *out);

#endif
