/* Texts for people, returned by value. */
#ifndef TOPO_BASE_PHRASE_H
#define TOPO_BASE_PHRASE_H

#include "topo/base/error.h"

struct phrase {
    char text[1024];
};
void phrase_append(struct phrase *phrase, const char *format, ...) PRINTF_LIKE(2, 3);

/* Such as "12.5 ms", "3.2 MB" and "1.25 GB/s". */
struct figure {
    char text[32];
};
struct figure seconds_figure(double seconds);
struct figure bytes_figure(double bytes);
struct figure rate_figure(double bytes_per_second);

#endif
