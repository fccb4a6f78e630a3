#include "topo/hostlist.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>

#include "topo/base/array.h"
#include "topo/base/text.h"

#define SEPARATORS ", \t\n\r"
#define DIGITS "0123456789"
#define MAX_DIGITS 18

struct expansion {
    struct hostlist *list;
    const char *word; /* the one being expanded, which ends at `end` */
    const char *end;
    char name[HOST_NAME_SIZE];
    struct error *error;
};

struct range {
    unsigned long long low, high;
    int width;
};

static int refuse(const struct expansion *expansion, const char *cause)
{
    char word[64];
    text_copy(word, MIN(sizeof word, (size_t)(expansion->end - expansion->word + 1)),
              expansion->word);
    return error_set(expansion->error, "host list \"%s\": %s", word, cause);
}

/* Reads "7" or "07-12", and the comma or bracket after it. */
static bool read_range(const char **at, struct range *range)
{
    const char *text = *at + strspn(*at, " ");
    size_t digits = strspn(text, DIGITS);
    if (digits == 0 || digits > MAX_DIGITS)
        return false;
    range->width = (int)digits;
    range->low = range->high = strtoull(text, NULL, 10);
    text += digits;
    if (*text == '-') {
        digits = strspn(++text, DIGITS);
        if (digits == 0 || digits > MAX_DIGITS)
            return false;
        range->high = strtoull(text, NULL, 10);
        text += digits;
    }
    *at = text + 1;
    return (*text == ',' || *text == ']') && range->low <= range->high;
}

/* Checks the word and counts its names, so that a huge one is refused before any is made. */
static int check_word(const struct expansion *expansion)
{
    double total = 1;
    for (const char *at = expansion->word; at < expansion->end;) {
        if (*at == ']')
            return refuse(expansion, "a ] has no [");
        if (*at != '[' && text_character_size(at) == 0)
            return refuse(expansion, "a name holds a character that cannot be printed");
        if (*at != '[') {
            at += text_character_size(at);
            continue;
        }
        double names = 0;
        struct range range;
        for (at++; at[-1] != ']'; names += (double)(range.high - range.low + 1))
            if (!read_range(&at, &range))
                return refuse(expansion, "brackets must hold rising ranges, such as [01-16,20]");
        total *= names;
    }
    if (total + expansion->list->count > HOSTLIST_MAX_HOSTS)
        return refuse(expansion, "more than the limit of 1,048,576 hosts");
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): each level lengthens the name, which is bounded
static int expand(struct expansion *expansion, const char *at, size_t length)
{
    for (; at < expansion->end && *at != '[' && length < HOST_NAME_SIZE; at++)
        expansion->name[length++] = *at;
    if (length >= HOST_NAME_SIZE)
        return refuse(expansion, "a name is longer than 255 bytes");
    expansion->name[length] = '\0';
    if (at == expansion->end)
        return hostlist_add(expansion->list, expansion->name, expansion->error);
    const char *rest = strchr(at, ']') + 1;
    struct range range;
    for (at++; at < rest && read_range(&at, &range);) {
        for (unsigned long long number = range.low; number <= range.high; number++) {
            int digits = snprintf(expansion->name + length, HOST_NAME_SIZE - length, "%0*llu",
                                  range.width, number);
            if (expand(expansion, rest, length + digits) < 0)
                return -1;
        }
    }
    return 0;
}

static const char *word_end(const char *at)
{
    for (bool inside = false; *at && (inside || !strchr(SEPARATORS, *at)); at++)
        inside = *at == '[' || (inside && *at != ']');
    return at;
}

int hostlist_parse(struct hostlist *list, const char *text, struct error *error)
{
    while (*(text += strspn(text, SEPARATORS))) {
        struct expansion expansion = {list, text, word_end(text), .error = error};
        if (check_word(&expansion) < 0 || expand(&expansion, text, 0) < 0)
            return -1;
        text = expansion.end;
    }
    return 0;
}

int hostlist_add(struct hostlist *list, const char *name, struct error *error)
{
    if (ARRAY_RESERVE(&list->names, &list->capacity, list->count + 1) < 0 ||
        !(list->names[list->count] = strdup(name)))
        return error_no_memory(error);
    list->count++;
    return 0;
}

void hostlist_clear(struct hostlist *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct hostlist){0};
}

/* The length of what precedes the name's final number; all of it if there is none to fold. */
static int stem_length(const char *name)
{
    int length = (int)strlen(name), stem = length;
    while (stem > 0 && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return length - stem > MAX_DIGITS ? length : stem;
}

static bool same_stem(const char *first, int stem, const char *name)
{
    return first[stem] && stem_length(name) == stem && name[stem] && !strncmp(first, name, stem);
}

static bool continues_range(const char *low, int steps, const char *number)
{
    char expected[MAX_DIGITS + 8];
    snprintf(expected, sizeof expected, "%0*llu", (int)strlen(low),
             strtoull(low, NULL, 10) + steps);
    return strcmp(expected, number) == 0;
}

static void print_folded(FILE *out, const char *const names[], int count, int stem)
{
    fprintf(out, "%.*s[", stem, names[0]);
    for (int first = 0, next; first < count; first = next) {
        for (next = first + 1; next < count; next++)
            if (!continues_range(names[first] + stem, next - first, names[next] + stem))
                break;
        fprintf(out, "%s%s", first ? "," : "", names[first] + stem);
        if (next > first + 1)
            fprintf(out, "-%s", names[next - 1] + stem);
    }
    fputc(']', out);
}

char *hostlist_format(const char *const names[], int count)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    for (int first = 0, next; first < count; first = next) {
        int stem = stem_length(names[first]);
        for (next = first + 1; next < count && same_stem(names[first], stem, names[next]);)
            next++;
        if (first > 0)
            fputc(',', out);
        if (next == first + 1)
            fputs(names[first], out);
        else
            print_folded(out, names + first, next - first, stem);
    }
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}

int host_name_compare(const char *a, const char *b)
{
    return strverscmp(a, b);
}

int host_names_compare(const void *left, const void *right)
{
    return host_name_compare(*(const char *const *)left, *(const char *const *)right);
}

void host_short_name(char to[HOST_NAME_SIZE], const char *name)
{
    size_t length = MIN(strcspn(name, "."), HOST_NAME_SIZE - 1);
    for (size_t i = 0; i < length; i++)
        to[i] = (char)tolower((unsigned char)name[i]);
    to[length] = '\0';
}
