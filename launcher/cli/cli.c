#include "launcher/cli/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cli_usage_error(const char *command, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    say("%s (see coll-topo %s --help)", text, command);
    return EXIT_USAGE;
}

int cli_fail(const struct error *error)
{
    say("%s", error->text);
    return EXIT_FAULT;
}

int cli_parse_number(const char *text, int64_t least, int64_t most, int64_t *value)
{
    static const char units[] = "KMG";
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno || end == text)
        return -1;
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit && __builtin_mul_overflow(number, INT64_C(1024) << 10 * (unit - units), &number))
        return -1;
    if (end[unit != NULL] || number < least || number > most)
        return -1;
    *value = number;
    return 0;
}

bool cli_is_standard_stream(const char *path)
{
    return path && strcmp(path, "-") == 0;
}
