#include "launcher/spec/policy_reader.h"

#include <limits.h>
#include <stdarg.h>

#include "launcher/spec/json_line.h"
#include "launcher/spec/words.h"
#include "topo/base/array.h"

void reader_report(struct reader *reader, const struct error *error)
{
    if (reader->fault_count++ < POLICY_MAX_FAULTS)
        reader->found(error->text, reader->data);
}

void reader_fault(struct reader *reader, const char *format, ...)
{
    if (reader->fault_count >= POLICY_MAX_FAULTS)
        return;
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    error_prepend(&error, "%s:%d: ", reader->path,
                  json_line_of(reader->text, reader->keys, reader->depth));
    reader_report(reader, &error);
}

const char *reader_key(const struct reader *reader)
{
    return reader->keys[reader->depth - 1];
}

void reader_expected(struct reader *reader, const char *what)
{
    reader_fault(reader, "\"%.60s\" must be %s", reader_key(reader), what);
}

int reader_find_key(struct reader *reader, const char *const known[])
{
    char valid[300];
    int index = words_find(known, reader_key(reader));
    if (index >= 0)
        return index;
    const char *nearest = words_nearest(known, reader_key(reader));
    if (nearest)
        reader_fault(reader, "unknown key \"%.60s\" (did you mean \"%s\"?)", reader_key(reader),
                     nearest);
    else
        reader_fault(reader, "unknown key \"%.60s\"; use %s", reader_key(reader),
                     words_join(known, valid, sizeof valid));
    return -1;
}

void reader_object(struct reader *reader, json_t *object,
                   void (*read_member)(struct reader *reader, json_t *value))
{
    const char *key;
    json_t *value;
    if (!json_is_object(object))
        reader_expected(reader, "an object");
    json_object_foreach (object, key, value) {
        reader->keys[reader->depth++] = key;
        read_member(reader, value);
        reader->depth--;
    }
}

int json_whole_number(const json_t *value)
{
    const char *text = json_string_value(value);
    double number = json_is_number(value) ? json_number_value(value) : -1;
    if (text && *text && !text[strspn(text, "0123456789")])
        number = strtod(text, NULL);
    return number >= 0 && number <= INT_MAX && number == (int)number ? (int)number : -1;
}

int reader_number(struct reader *reader, json_t *value, int least, int most)
{
    int number = json_whole_number(value);
    if (number >= least && number <= most)
        return number;
    reader_fault(reader, "\"%s\" must be a whole number from %d to %d", reader_key(reader), least,
                 most);
    return least;
}

int reader_word(struct reader *reader, json_t *value, const char *const words[])
{
    char valid[200];
    const char *word = json_string_value(value);
    int index = word ? words_find(words, word) : -1;
    words_join(words, valid, sizeof valid);
    if (!word)
        reader_expected(reader, valid);
    else if (index < 0)
        reader_fault(reader, "\"%s\" must be %s, not \"%.60s\"", reader_key(reader), valid, word);
    return MAX(index, 0);
}

const char *reader_path(struct reader *reader, json_t *value)
{
    const char *path = json_string_value(value);
    if (!path || !*path) {
        reader_expected(reader, "a file name");
        return NULL;
    }
    if (*path == '/')
        return path;
    char *policy_path = realpath(reader->path, NULL), *absolute;
    if (policy_path &&
        asprintf(&absolute, "%.*s/%s", (int)(strrchr(policy_path, '/') - policy_path), policy_path,
                 path) >= 0) {
        json_string_set_nocheck(value, absolute);
        free(absolute);
    }
    free(policy_path);
    return json_string_value(value);
}
