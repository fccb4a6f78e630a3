/* Jansson keeps no positions. So each mention of a key gets its line number appended, and Jansson
 * then tells which of them is the member. */
#include "launcher/spec/json_line.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define TAG "\x7f"

static json_t *parse_tagged(const char *text, const char *key)
{
    json_t *string = json_string(key), *root = NULL;
    char *quoted = json_dumps(string, JSON_ENCODE_ANY), *tagged = NULL;
    size_t size, length = quoted ? strlen(quoted) : 0;
    FILE *out = quoted ? open_memstream(&tagged, &size) : NULL;
    for (int line = 1; out && *text;) {
        if (*text == '"' && !strncmp(text, quoted, length)) {
            fprintf(out, "%.*s" TAG "%d\"", (int)length - 1, text, line);
            text += length;
        } else {
            line += *text == '\n';
            fputc(*text++, out);
        }
    }
    if (out && fclose(out) == 0)
        root = json_loads(tagged, 0, NULL);
    json_decref(string);
    free(quoted);
    free(tagged);
    return root;
}

/* Returns the member `key`, and sets `line` to its tag, or to 0 if it has none. */
static json_t *find_member(json_t *object, const char *key, int *line)
{
    size_t length = strlen(key);
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        if (!strncmp(name, key, length) && name[length] == *TAG) {
            *line = (int)strtol(name + length + 1, NULL, 10);
            return value;
        }
    *line = 0;
    return json_object_get(object, key);
}

int json_line_of(const char *text, const char *const keys[], int depth)
{
    int line = 0;
    for (; depth > 0 && line <= 0; depth--) {
        json_t *root = parse_tagged(text, keys[depth - 1]), *value = root;
        for (int i = 0; i < depth; i++)
            value = find_member(value, keys[i], &line);
        json_decref(root);
    }
    if (line > 0)
        return line;
    for (line = 1; *text && strchr(" \t\n", *text); text++)
        line += *text == '\n';
    return line;
}
