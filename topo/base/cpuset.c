#include "topo/base/cpuset.h"

#include <ctype.h>

#include "topo/base/text.h"

#define INFINITE "0xf...f"

static hwloc_bitmap_t parse(int (*scan)(hwloc_bitmap_t, const char *), const char *text, int limit)
{
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (set && scan(set, text) == 0 && hwloc_bitmap_last(set) < limit)
        return set;
    hwloc_bitmap_free(set);
    return NULL;
}

hwloc_bitmap_t cpuset_from_mask(const char *text, int limit)
{
    size_t length = strlen(text);
    const char *words = strncmp(text, INFINITE, strlen(INFINITE)) ? text : text + strlen(INFINITE);
    if (length == 0 || !isxdigit((unsigned char)text[0]) || text[length - 1] == ',' ||
        words[strspn(words, "0123456789abcdefABCDEFx,")])
        return NULL;
    return parse(hwloc_bitmap_sscanf, text, limit);
}

hwloc_bitmap_t cpuset_from_list(const char *text, int limit)
{
    char *at = (char *)text;
    do {
        int low, high;
        if (!scan_number(&at, limit - 1, &low) ||
            (scan_word(&at, "-") && (!scan_number(&at, limit - 1, &high) || high < low)))
            return NULL;
    } while (scan_word(&at, ","));
    return *at ? NULL : parse(hwloc_bitmap_list_sscanf, text, limit);
}
