#include "runtime/telemetry/model/fields.h"

#include <string.h>

void copy_printable(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    for (size_t i = 0; i < length; i++)
        to[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
    to[length] = '\0';
}

bool json_is_between(const json_t *value, double least, double most)
{
    return json_is_number(value) && json_number_value(value) >= least &&
           json_number_value(value) <= most;
}

void field_refuse(struct fields *fields, const char *key, const char *expected)
{
    if (!fields->failed)
        error_format(fields->error, "\"%s\" must be %s", key, expected);
    fields->failed = true;
}

double field_number(struct fields *fields, const char *key, double least, double most)
{
    json_t *value = json_object_get(fields->object, key);
    if (json_is_between(value, least, most))
        return json_number_value(value);
    char expected[64];
    snprintf(expected, sizeof expected, "a number from %g to %g", least, most);
    field_refuse(fields, key, expected);
    return least;
}

double field_optional(struct fields *fields, const char *key, double least, double most)
{
    return json_object_get(fields->object, key) ? field_number(fields, key, least, most) : least;
}

/* A span too short for any clock would make rates infinite. */
double field_seconds(struct fields *fields, const char *key)
{
    double seconds = field_number(fields, key, 0, MOST_SECONDS);
    return seconds < 1e-10 ? 0 : seconds;
}

const char *field_text(struct fields *fields, const char *key, bool required)
{
    json_t *value = json_object_get(fields->object, key);
    if (!json_is_string(value) && (required || value))
        field_refuse(fields, key, "a string");
    return json_is_string(value) ? json_string_value(value) : "";
}

bool field_is_true(const struct fields *fields, const char *key)
{
    return json_is_true(json_object_get(fields->object, key));
}

void *field_list(struct fields *fields, const char *key, bool required, size_t item_size,
                 size_t *count, void (*read_item)(struct fields *, void *))
{
    json_t *list = json_object_get(fields->object, key);
    if (!json_is_array(list) && (required || list))
        field_refuse(fields, key, "a list");
    if (fields->failed || json_array_size(list) == 0)
        return NULL;
    char *items = calloc(json_array_size(list), item_size);
    if (!items) {
        fields->failed = error_no_memory(fields->error);
        return NULL;
    }
    *count = json_array_size(list);
    for (size_t i = 0; i < *count && !fields->failed; i++) {
        struct fields item = {json_array_get(list, i), fields->error, false};
        read_item(&item, items + i * item_size);
        if (item.failed)
            fields->failed = error_prefix(fields->error, "%s[%zu]: ", key, i);
    }
    return items;
}
