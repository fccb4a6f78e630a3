#include "topo/base/recording.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "topo/base/clock.h"
#include "topo/base/error.h"

struct host_layout layout_decode(const char *text)
{
    long numbers[3] = {-1, 0, 0};
    char *at = (char *)text;
    for (int i = 0; at && *at && i < 3; i++)
        numbers[i] = strtol(at, &at, 10);
    struct host_layout layout = {.place = numbers[0] >= 0 && numbers[0] < INT_MAX ? (int)numbers[0]
                                                                                  : -1};
    if (numbers[1] > 0 && numbers[1] < INT_MAX && numbers[2] > 0 && numbers[2] < INT_MAX) {
        layout.stage_stride = (int)numbers[1];
        layout.stages = (int)numbers[2];
    }
    return layout;
}

static void print_user(FILE *out)
{
    char buffer[4096];
    struct passwd entry, *found = NULL;
    getpwuid_r(getuid(), &entry, buffer, sizeof buffer, &found);
    if (found)
        fputs(found->pw_name, out);
    else
        fprintf(out, "%u", getuid());
}

char *report_path_expand(const char *pattern, const char *job, const char *step)
{
    char *path = NULL;
    size_t length;
    FILE *out = open_memstream(&path, &length);
    if (!out)
        return NULL;
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || !at[1] || !strchr("jsu%", at[1]) || *++at == '%')
            fputc(*at, out);
        else if (*at == 'u')
            print_user(out);
        else
            fputs(!job || !step ? "0" : *at == 'j' ? job : step, out);
    }
    if (fclose(out) == 0)
        return path;
    free(path);
    return NULL;
}

char *report_path_quote(const char *path)
{
    char *pattern = calloc(2 * strlen(path) + 1, 1);
    for (char *to = pattern; to && *path; path++) {
        if (*path == '%')
            *to++ = '%';
        *to++ = *path;
    }
    return pattern;
}

static int64_t read_seconds(const char *variable, int least, int otherwise, bool complains)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return otherwise * SECOND;
    char *end;
    long seconds = strtol(text, &end, 10);
    if (!*end && seconds >= least && seconds <= 1000000)
        return seconds * SECOND;
    if (complains)
        say("%s must be whole seconds from %d to 1000000, not \"%.40s\"; using %d", variable, least,
            text, otherwise);
    return otherwise * SECOND;
}

int64_t report_interval(bool complains)
{
    return read_seconds("COLL_TOPO_REPORT_INTERVAL", 1, 30, complains);
}

/* Ranks tell of a stall after 5 s, and all must have been heard before it is announced. */
int64_t stall_notice_time(bool complains)
{
    return read_seconds("COLL_TOPO_STALL_NOTICE", 7, 60, complains);
}
