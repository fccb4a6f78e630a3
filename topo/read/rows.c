#include "topo/read/rows.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "topo/util/text.h"

/* The closing quote of the string that opens at `at`, or the end of the text. */
static char *string_end(char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at;
}

/* The bracket that closes the list that opens at `at`, or the end of the text. */
static char *list_end(char *at)
{
    for (int depth = 0; *at; at += *at != '\0') {
        depth += (*at == '[') - (*at == ']');
        if (depth == 0)
            break;
        if (*at == '"')
            at = string_end(at);
    }
    return at;
}

static char *skip_space(char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\t')
        at++;
    return at;
}

bool rows_scan_mark(char **at, char mark)
{
    *at = skip_space(*at);
    if (**at != mark)
        return false;
    ++*at;
    return true;
}

/* If the key at `at` is that of one of the two lists, notes and returns its opening bracket. */
static char *find_list(char *at, struct rows *rows)
{
    bool links = strncmp(at, "\"links\"", 7) == 0;
    if (!links && strncmp(at, "\"ports\"", 7) != 0)
        return NULL;
    at += 7;
    if (!rows_scan_mark(&at, ':') || !rows_scan_mark(&at, '['))
        return NULL;
    return *(links ? &rows->links : &rows->ports) = at - 1;
}

char *rows_set_aside(char *text, struct rows *rows)
{
    char *rest = malloc(strlen(text) + 1), *to = rest;
    *rows = (struct rows){0};
    for (int depth = 0; rest && *text;) {
        char *list = depth == 1 && *text == '"' ? find_list(text, rows) : NULL;
        char *last = list ? list : *text == '"' ? string_end(text) : text;
        bool closes = *text == '}' || *text == ']';
        depth += (*text == '{' || *text == '[' || list) - closes;
        last += *last != '\0';
        to = mempcpy(to, text, last - text);
        text = list ? list_end(list) : last;
        for (; (last = memchr(last, '\n', text - last)); last++)
            *to++ = '\n';
        if (closes && depth == 0)
            break;
    }
    if (rest)
        *to = '\0';
    return rest;
}

bool rows_scan_number(char **at, int least, int most, int *value, char after)
{
    bool negative = rows_scan_mark(at, '-');
    if (!scan_number(at, INT_MAX, value))
        return false;
    *value = negative ? -*value : *value;
    return *value >= least && *value <= most && rows_scan_mark(at, after);
}

bool rows_scan_text(char **at, char *text, size_t size, char after)
{
    char *first = skip_space(*at), *last = *first == '"' ? string_end(first) : NULL;
    if (!last || !*last)
        return false;
    *at = last + 1;
    size_t length = last - first - 1;
    if (!memchr(first, '\\', length + 1)) {
        *(char *)mempcpy(text, first + 1, length < size ? length : size - 1) = '\0';
        return rows_scan_mark(at, after);
    }
    json_t *string = json_loadb(first, length + 2, JSON_DECODE_ANY, NULL);
    bool valid = string != NULL;
    if (valid)
        text_copy(text, size, json_string_value(string));
    json_decref(string);
    return valid && rows_scan_mark(at, after);
}
