#include "launcher/job/json_line.h"

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

#define PUNCTUATION " \t\n:,"

/* Steps over one value and what follows it. Returns whether that was the string `wanted`. */
static bool skip_value(const char **at, const char *wanted)
{
    json_error_t parsed;
    json_t *value = json_loads(*at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &parsed);
    bool found = wanted && json_is_string(value) && !strcmp(json_string_value(value), wanted);
    *at += value ? (size_t)parsed.position : strlen(*at);
    *at += strspn(*at, PUNCTUATION);
    json_decref(value);
    return found;
}

/* Moves `at` from an object to the value of `key`, and returns where the key is, or NULL. */
static const char *enter_member(const char **at, const char *key)
{
    if (**at != '{')
        return NULL;
    *at += 1 + strspn(*at + 1, PUNCTUATION);
    while (**at == '"') {
        const char *member = *at;
        if (skip_value(at, key))
            return member;
        skip_value(at, NULL);
    }
    return NULL;
}

int json_line_of(const char *text, const char *const keys[], int depth)
{
    const char *at = text + strspn(text, PUNCTUATION), *found = at;
    for (int i = 0; i < depth; i++) {
        const char *member = enter_member(&at, keys[i]);
        if (!member)
            break;
        found = member;
    }
    int line = 1;
    for (; text < found; text++)
        line += *text == '\n';
    return line;
}
