#include "topo/base/text.h"

#include "topo/base/array.h"

#define ESCAPE '\033'

static size_t escape_length(const char *text)
{
    if (text[1] == '[') {
        size_t length = 2 + strspn(text + 2, "0123456789;:?<=> !");
        return length + (text[length] >= '@');
    }
    if (text[1] == ']') { /* a window title */
        size_t length = 2 + strcspn(text + 2, "\a\033\n");
        return length + (text[length] == '\a');
    }
    if ((text[1] == '(' || text[1] == ')') && text[2])
        return 3;
    return text[1] > ' ' ? 2 : 1;
}

/* The length of what stands for an escape byte at the end of the text so far, or 0. */
static size_t lost_escape_length(const char *text, const char *end)
{
    static const char *const spellings[] = {"^[",   "\\033", "\\e",    "\\x1b",  "\\u001b", "#033",
                                            "\\33", "&#27;", "&#x1b;", "<0x1b>", "_x001b_", "<ESC>",
                                            "ESC",  "?",     "\ufffd", "\u2190", "\u241b"};
    for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++) {
        size_t length = strlen(spellings[i]);
        if ((size_t)(end - text) >= length && !strncasecmp(end - length, spellings[i], length))
            return length;
    }
    return 0;
}

/* Copies the bracket at `*from`, unless it opens a colour code whose escape byte was damaged. */
static void copy_bracket(const char *text, const char **from, char **to)
{
    const char *last = *from + 1;
    while ((*last >= '0' && *last <= '9') || *last == ';')
        last++;
    size_t escape = *last == 'm' || *last == 'K' ? lost_escape_length(text, *to) : 0;
    if (escape || (*last == 'm' && last > *from + 1)) {
        *to -= escape;
        *from = last + 1;
    } else {
        *(*to)++ = *(*from)++;
    }
}

void text_clean(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        size_t plain = strcspn(from, "\033\b[\xc2");
        if (to != from)
            memmove(to, from, plain);
        to += plain;
        from += plain;
        if (*from == ESCAPE) {
            from += escape_length(from);
        } else if (*from == '[') {
            copy_bracket(text, &from, &to);
        } else if (*from == '\b') {
            to -= to > text && to[-1] != '\n';
            from++;
        } else if (*from && from[1] == '\xa0') {
            *to++ = ' ';
            from += 2;
        } else if (*from) {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

static char *skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return (char *)at;
}

char *lines_next(struct lines *lines)
{
    if (!*lines->rest)
        return NULL;
    char *line = skip_blanks(lines->rest), *end = strchrnul(line, '\n');
    lines->rest = *end ? end + 1 : end;
    lines->number++;
    while (end > line && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *end = '\0';
    return line;
}

char *line_after(char *line)
{
    char *end = strchrnul(line, '\n');
    return end + (*end == '\n');
}

bool line_holds(const char *line, const char *part)
{
    return memmem(line, strcspn(line, "\n"), part, strlen(part)) != NULL;
}

/* This runs for most bytes of a dump, where tolower()'s look-up of the locale shows. */
static char lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter | 0x20 : letter;
}

bool scan_word(char **at, const char *word)
{
    char *next = skip_blanks(*at);
    for (; *word; word++, next++)
        if (lower(*next) != lower(*word))
            return false;
    *at = next;
    return true;
}

bool scan_number(char **at, int most, int *value)
{
    char *next = skip_blanks(*at);
    int64_t number = 0;
    if (*next < '0' || *next > '9')
        return false;
    for (; *next >= '0' && *next <= '9'; next++) {
        number = number * 10 + (*next - '0');
        if (number > most)
            return false;
    }
    *value = (int)number;
    *at = next;
    return true;
}

/* One more than each hexadecimal digit's value; 0 for other characters. */
static const uint8_t digit_values[256] = {
    ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
    12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

bool scan_hex(char **at, uint64_t *value)
{
    char *next = skip_blanks(*at);
    uint64_t number = 0;
    int digits = 0;
    if (next[0] == '0' && lower(next[1]) == 'x')
        next += 2;
    for (int digit; (digit = digit_values[(unsigned char)*next]); next++, digits++)
        number = number << 4 | (digit - 1);
    if (digits == 0 || digits > 16)
        return false;
    *value = number;
    *at = next;
    return true;
}

int text_character_size(const char *text)
{
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return bytes[0] >= ' ' && bytes[0] < 0x7f;
    int size = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t point = bytes[0] & (0x7f >> size);
    for (int i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    bool reserved = (point >= 0xd800 && point < 0xe000) || point == 0xfffe || point == 0xffff;
    return point < least[size] || point > 0x10ffff || reserved ? 0 : size;
}

void text_copy(char *to, size_t size, const char *from)
{
    size_t length = 0;
    for (from = skip_blanks(from); *from;) {
        size_t bytes = *from >= ' ' && *from < 0x7f ? 1 : text_character_size(from);
        if (length + (bytes ? bytes : 1) >= size)
            break;
        if (bytes == 0) {
            to[length++] = *from == '\t' ? ' ' : '?';
            from++;
        }
        while (bytes--)
            to[length++] = *from++;
    }
    while (length > 0 && to[length - 1] == ' ')
        length--;
    to[length] = '\0';
}

void text_file_stem(char *to, size_t size, const char *path)
{
    text_copy(to, size, basename(path));
    char *extension = strrchr(to, '.');
    if (extension && extension > to)
        *extension = '\0';
}

const char *plural(int count)
{
    return count == 1 ? "" : "s";
}
