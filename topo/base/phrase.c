#include "topo/base/phrase.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static struct figure scaled_figure(double value, const char *const units[], int last_unit)
{
    int unit = 0;
    for (; unit < last_unit && value >= 999.5; unit++)
        value /= 1000;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, value < 999.5 ? "%.3g %s" : "%.0f %s", value,
             units[unit]);
    return figure;
}

struct figure seconds_figure(double seconds)
{
    return scaled_figure(seconds * 1e6, (const char *const[]){"us", "ms", "s"}, 2);
}

struct figure bytes_figure(double bytes)
{
    return scaled_figure(bytes, (const char *const[]){"B", "kB", "MB", "GB", "TB", "PB", "EB"}, 6);
}

struct figure rate_figure(double bytes_per_second)
{
    return scaled_figure(bytes_per_second, (const char *const[]){"B/s", "kB/s", "MB/s", "GB/s"}, 3);
}

void phrase_append(struct phrase *phrase, const char *format, ...)
{
    size_t used = strlen(phrase->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase->text + used, sizeof phrase->text - used, format, arguments);
    va_end(arguments);
}
