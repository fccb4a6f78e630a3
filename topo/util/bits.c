#include "topo/util/bits.h"

#include <string.h>

#include "topo/util/text.h"

int bits_next(const struct bits *bits, int number)
{
    for (number++; number < BITS_SIZE; number = (number | 31) + 1) {
        uint32_t rest = bits->words[number / 32] >> number % 32;
        if (rest)
            return number + __builtin_ctz(rest);
    }
    return -1;
}

bool bits_parse_mask(struct bits *bits, const char *text)
{
    char *at = (char *)text;
    bool endless = scan_word(&at, "0xf...f"); /* hwloc's way to set all the higher bits */
    memset(bits, endless ? 0xff : 0, sizeof *bits);
    if (endless && !scan_word(&at, ","))
        return !*at;
    int word = 0;
    for (const char *comma = at; (comma = strchr(comma, ',')); comma++)
        word++;
    for (; word >= 0; word--) {
        uint64_t value = 0;
        scan_hex(&at, &value);
        if (value > UINT32_MAX || (value && word >= BITS_SIZE / 32) || *at++ != (word ? ',' : '\0'))
            return false;
        if (word < BITS_SIZE / 32)
            bits->words[word] = (uint32_t)value;
    }
    return true;
}

bool bits_parse_list(struct bits *bits, const char *text)
{
    char *at = (char *)text;
    memset(bits, 0, sizeof *bits);
    do {
        int low, high;
        if (!scan_number(&at, BITS_SIZE - 1, &low))
            return false;
        high = low;
        if (scan_word(&at, "-") && (!scan_number(&at, BITS_SIZE - 1, &high) || high < low))
            return false;
        while (low <= high)
            bits_add(bits, low++);
    } while (scan_word(&at, ","));
    return !*at;
}

void bits_print_list(const struct bits *bits, FILE *out)
{
    const char *comma = "";
    for (int low = bits_next(bits, -1), high; low >= 0; low = bits_next(bits, high)) {
        for (high = low; bits_has(bits, high + 1);)
            high++;
        fprintf(out, "%s%d", comma, low);
        if (high > low)
            fprintf(out, "-%d", high);
        comma = ",";
    }
}
