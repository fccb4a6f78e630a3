/* Reads a JSON object's fields. After the first fault, getters return harmless values. */
#ifndef RUNTIME_TELEMETRY_MODEL_FIELDS_H
#define RUNTIME_TELEMETRY_MODEL_FIELDS_H

#include <jansson.h>
#include <stdbool.h>

#include "topo/base/error.h"

/* Far beyond any job, and small enough that no sum of them overflows. */
#define MOST_SECONDS 1e10
#define MOST_COUNT 1e18

struct fields {
    json_t *object;
    struct error *error;
    bool failed;
};

/* Copies text from elsewhere, cut to fit, with '?' for all but printable ASCII. */
void copy_printable(char *to, size_t size, const char *text);

bool json_is_between(const json_t *value, double least, double most);

void field_refuse(struct fields *fields, const char *key, const char *expected);
double field_number(struct fields *fields, const char *key, double least, double most);
/* `least` if it is missing. */
double field_optional(struct fields *fields, const char *key, double least, double most);
double field_seconds(struct fields *fields, const char *key);
const char *field_text(struct fields *fields, const char *key, bool required);
bool field_is_true(const struct fields *fields, const char *key);

/* Items start zeroed. The caller frees the result, even after a fault. */
void *field_list(struct fields *fields, const char *key, bool required, size_t item_size,
                 size_t *count, void (*read_item)(struct fields *, void *));

#define FIELD_TEXT(fields, key, required, to)                                                      \
    copy_printable(to, sizeof(to), field_text(fields, key, required))
#define FIELD_LIST(fields, key, required, items, count, read_item)                                 \
    ((items) = field_list(fields, key, required, sizeof *(items), &(count), read_item))

#endif
