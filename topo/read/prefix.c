#include "topo/read/prefix.h"

#include <ctype.h>
#include <limits.h>

#include "topo/base/array.h"
#include "topo/base/table.h"
#include "topo/base/text.h"
#include "topo/hostlist.h"

#define DIGITS "0123456789"

struct prefix {
    const char *label; /* NULL if it does not tell who wrote the line */
    size_t label_length;
    char *end;
    bool tight; /* the line follows it without a blank */
};

static char *end_of_quote_marks(char *at)
{
    char *end = NULL;
    for (; *at == '>' || *at == '|'; at = end + (*end == ' '))
        end = at + 1;
    return end;
}

/* "13:30:12.5", "2026-12-29T13:30:12Z" or "[  12.345]", and the line numbers of cat -n. */
static char *end_of_stamp(char *at)
{
    if (*at == '[') {
        size_t length = 1 + strspn(at + 1, DIGITS "-:.,+/TZ ");
        bool timed = memchr(at, ':', length) || memchr(at, '.', length);
        return timed && at[length] == ']' ? at + length + 1 : NULL;
    }
    size_t digits = strspn(at, DIGITS), length = strspn(at, DIGITS "-:.,+/TZ");
    if (digits > 0 && at[digits] == '\t')
        return at + digits;
    return digits > 0 && length > digits + 1 && strchr("-:/", at[digits]) &&
                   isdigit((unsigned char)at[digits + 1]) && strchr(" \t\n", at[length])
               ? at + length
               : NULL;
}

static char *end_of_log_level(char *at)
{
    static const char *const levels[] = {"DEBUG", "INFO", "WARNING", "WARN", "ERROR"};
    for (size_t i = 0; i < ARRAY_LENGTH(levels); i++) {
        size_t length = strlen(levels[i]);
        if (!strncmp(at, levels[i], length) && strchr(" \t\n", at[length]))
            return at + length;
    }
    return NULL;
}

/* "Jan  5 13:30:12 n1 job[77]:", whose label is the host. */
static struct prefix find_syslog_header(char *at)
{
    struct prefix none = {0};
    int number;
    for (int i = 0; i < 3; i++)
        if (!isalpha((unsigned char)*at++))
            return none;
    if (*at != ' ' || !scan_number(&at, 31, &number) || *at++ != ' ' || !(at = end_of_stamp(at)) ||
        *at++ != ' ')
        return none;
    size_t length = strcspn(at, " \n");
    char *end = at[length] == ' ' ? at + length + 1 + strcspn(at + length + 1, " \t\n") : NULL;
    return end && end[-1] == ':' ? (struct prefix){at, length, end, false} : none;
}

/* "3:", "n1:", "[1,0]<stdout>:", "[default0]:", "[n1]", "(Worker pid=7)", "worker-1  |", and
 * "P0 3:" in a heterogeneous job. */
static struct prefix find_label(char *at)
{
    char *word = at, *close = *at == '(' ? at + strcspn(at, ")\n") : NULL;
    if (close && *close == ')')
        return (struct prefix){at, close + 1 - at, close + 1, false};
    size_t digits = *at == 'P' ? strspn(at + 1, DIGITS) : 0;
    if (digits > 0 && at[1 + digits] == ' ')
        word += 1 + strspn(at + 1 + digits, " ") + digits;
    char *end = word + strcspn(word, " \t\n"), *bar = end + strspn(end, " ");
    char *tag = *word == '[' ? memchr(word, ']', end - word) : NULL;
    if (tag && tag[1] != ':')
        tag = memmem(tag, end - tag, ">:", 2);
    if (tag)
        return (struct prefix){at, tag + 1 - at, tag + 2, true};
    if (end - word > 1 && end[-1] == ':')
        return (struct prefix){at, end - 1 - at, end, false};
    if (*word == '[' && end[-1] == ']')
        return (struct prefix){at, end - at, end, false};
    return (struct prefix){at, end - at, end > word && *bar == '|' ? bar + 1 : NULL, false};
}

static struct prefix find_prefix(char *line)
{
    char *at = line + strspn(line, " \t");
    struct prefix prefix = {.end = end_of_quote_marks(at)};
    if (!prefix.end && !(prefix.end = end_of_stamp(at)) && !(prefix.end = end_of_log_level(at)))
        prefix = find_syslog_header(at);
    if (!prefix.end && *at != '#')
        prefix = find_label(at);
    /* Only one blank belongs to it, since YAML needs its indentation. */
    if (prefix.end && !prefix.tight && (*prefix.end == ' ' || *prefix.end == '\t'))
        prefix.end++;
    return prefix;
}

char *prefix_skip(char *line)
{
    return find_prefix(line).end;
}

/* Moves `*line` past its prefixes, and keeps the last label. Returns whether it had them all. */
static bool take_prefixes(char **line, int depth, char label[HOST_NAME_SIZE])
{
    for (; depth > 0; depth--) {
        struct prefix prefix = find_prefix(*line);
        if (!prefix.end)
            return false;
        if (prefix.label)
            text_copy(label, MIN(HOST_NAME_SIZE, prefix.label_length + 1), prefix.label);
        *line = prefix.end;
    }
    return true;
}

static int find_stream(struct streams *streams, struct table *labels, const char *label)
{
    int index = table_find_name(labels, label);
    if (index >= 0)
        return index;
    if (ARRAY_RESERVE(&streams->items, &streams->room, streams->count + 1) < 0)
        return -1;
    index = (int)streams->count++;
    char *copy = streams->items[index].label = strdup(label);
    return copy && table_add_name(labels, copy, index) == 0 ? index : -1;
}

static int add_line(struct stream *stream, const char *line, size_t length, int number)
{
    if (ARRAY_RESERVE(&stream->text, &stream->text_room, stream->length + length + 2) < 0 ||
        ARRAY_RESERVE(&stream->numbers, &stream->number_room, stream->line_count + 1) < 0)
        return -1;
    *(char *)mempcpy(stream->text + stream->length, line, length) = '\n';
    stream->length += length + 1;
    stream->numbers[stream->line_count++] = number;
    return 0;
}

static int compare_labels(const void *left, const void *right)
{
    return strverscmp(((const struct stream *)left)->label, ((const struct stream *)right)->label);
}

int streams_split(struct streams *streams, char *text, int depth)
{
    struct table labels = {0};
    int current = 0;
    bool begun = false;
    for (int number = 1; *text && current >= 0; number++) {
        char label[HOST_NAME_SIZE], *next = line_after(text);
        label[0] = '\0';
        /* A selection often starts after its first line's prefixes. */
        bool prefixed =
            take_prefixes(&text, depth, label) || (!begun && take_prefixes(&next, depth, label));
        if (prefixed || number == 1)
            current = find_stream(streams, &labels, label);
        begun |= prefixed;
        size_t length = strcspn(text, "\n");
        if (current >= 0 && add_line(&streams->items[current], text, length, number) < 0)
            current = -1;
        text += length + (text[length] == '\n');
    }
    table_clear(&labels);
    if (current >= 0 && streams->count > 0)
        qsort(streams->items, streams->count, sizeof *streams->items, compare_labels);
    return MIN(current, 0);
}

void streams_clear(struct streams *streams)
{
    for (size_t i = 0; i < streams->count; i++) {
        free(streams->items[i].label);
        free(streams->items[i].text);
        free(streams->items[i].numbers);
    }
    free(streams->items);
    *streams = (struct streams){0};
}

void stream_renumber(const struct stream *stream, const char *name, struct error *message)
{
    if (!message || strncmp(message->text, name, strlen(name)) != 0)
        return;
    struct error old = *message;
    char *rest = old.text + strlen(name);
    int line;
    if (scan_word(&rest, ":") && scan_number(&rest, INT_MAX, &line) && line > 0 && *rest == ':')
        error_format(message, "%s:%d%s", name,
                     stream->numbers[MIN((size_t)line, stream->line_count) - 1], rest);
}
