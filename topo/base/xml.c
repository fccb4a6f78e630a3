#include "topo/base/xml.h"

#include <expat.h>

#include "topo/base/array.h"
#include "topo/base/text.h"

#define MAX_DEPTH 64
#define MAX_ELEMENTS 500000

struct parse {
    XML_Parser parser;
    struct xml *root, *open, *closed;
    int first_line, depth, count;
    const char *failure;
    bool done;
    size_t length; /* of the text up to the root's end tag */
};

static void stop(struct parse *parse, const char *failure)
{
    parse->failure = failure;
    parse->done = true;
    XML_StopParser(parse->parser, XML_FALSE);
}

/* The element and its strings are one allocation. */
static struct xml *element_create(const char *name, const char **attributes)
{
    size_t count = 0, size = strlen(name) + 1;
    for (; attributes[count]; count++)
        size += strlen(attributes[count]) + 1;
    struct xml *element = calloc(1, sizeof *element + (count + 1) * sizeof(char *) + size);
    if (!element)
        return NULL;
    element->name = (char *)&element->attributes[count + 1];
    char *next = stpcpy(element->name, name) + 1;
    for (size_t i = 0; i < count; i++) {
        element->attributes[i] = next;
        next = stpcpy(next, attributes[i]) + 1;
    }
    return element;
}

static void on_start(void *data, const char *name, const char **attributes)
{
    struct parse *parse = data;
    if (++parse->depth > MAX_DEPTH || parse->count == MAX_ELEMENTS) {
        stop(parse, "past the limit of 64 levels or 500,000 elements");
        return;
    }
    struct xml *element = element_create(name, attributes);
    if (!element) {
        stop(parse, "out of memory");
        return;
    }
    element->parent = parse->open;
    element->order = parse->count++;
    element->line = parse->first_line + (int)XML_GetCurrentLineNumber(parse->parser);
    if (parse->closed)
        parse->closed->next = element;
    else if (parse->open)
        parse->open->child = element;
    else
        parse->root = element;
    parse->open = element;
    parse->closed = NULL;
}

static void on_end(void *data, const char *name)
{
    struct parse *parse = data;
    (void)name;
    if (parse->done)
        return;
    parse->closed = parse->open;
    parse->open = parse->open->parent;
    parse->length = XML_GetCurrentByteIndex(parse->parser);
    if (--parse->depth == 0)
        stop(parse, NULL);
}

static void on_text(void *data, const char *text, int length)
{
    struct parse *parse = data;
    struct xml *element = parse->open;
    if (parse->done || element->child)
        return;
    if (ARRAY_RESERVE(&element->text, &element->text_room, element->text_length + length + 1) < 0) {
        stop(parse, "out of memory");
        return;
    }
    for (int i = 0; i < length; i++)
        element->text[element->text_length++] = text[i] == '\n' ? ' ' : text[i];
}

/* NCCL's own parser allows "--" in comments, and vendors' files have it. */
static void blank_comments(char *text)
{
    for (char *end; (text = strstr(text, "<!--")) && (end = strstr(text + 4, "-->"));)
        for (; text < end + 3; text++)
            *text = *text == '\n' ? '\n' : ' ';
}

static char *find_root(char *text, const char *root, int *lines_before)
{
    size_t length = strlen(root);
    for (; *text; text++) {
        *lines_before += *text == '\n';
        if (*text == '<' && !strncasecmp(text + 1, root, length) &&
            strchr(" \t\n>", text[length + 1]))
            break;
    }
    return text;
}

struct xml *xml_parse(char *text, const char *root, const char *name, struct error *error)
{
    struct parse parse = {.parser = XML_ParserCreate("UTF-8")};
    if (!parse.parser) {
        error_format(error, "out of memory");
        return NULL;
    }
    blank_comments(text);
    text = find_root(text, root, &parse.first_line);
    XML_SetUserData(parse.parser, &parse);
    XML_SetElementHandler(parse.parser, on_start, on_end);
    XML_SetCharacterDataHandler(parse.parser, on_text);
    XML_Parse(parse.parser, text, (int)strlen(text), XML_TRUE);
    int line = parse.first_line + (int)XML_GetCurrentLineNumber(parse.parser);
    if (parse.failure)
        error_format(error, "%s:%d: %s", name, line, parse.failure);
    else if (!parse.done)
        error_format(error,
                     "%s:%d: the XML is damaged or cut short (%s); copy the whole file again", name,
                     line, XML_ErrorString(XML_GetErrorCode(parse.parser)));
    XML_ParserFree(parse.parser);
    if (parse.done && !parse.failure) {
        if (*find_root(text + parse.length, root, &line))
            parse.root->next_root = line;
        return parse.root;
    }
    xml_destroy(parse.root);
    return NULL;
}

void xml_destroy(struct xml *root)
{
    for (struct xml *at = root, *next; at; at = next) {
        if ((next = at->child)) {
            at->child = NULL;
            continue;
        }
        next = at->next ? at->next : at->parent;
        free(at->text);
        free(at);
    }
}

struct xml *xml_walk(const struct xml *at, const struct xml *top)
{
    if (at->child)
        return at->child;
    while (at != top && !at->next)
        at = at->parent;
    return at == top ? NULL : at->next;
}

bool xml_is(const struct xml *element, const char *name)
{
    return element && strcasecmp(element->name, name) == 0;
}

const char *xml_attribute(const struct xml *element, const char *name)
{
    for (char *const *at = element->attributes; *at; at += 2)
        if (strcasecmp(at[0], name) == 0)
            return at[1];
    return "";
}

int xml_number(const struct xml *element, const char *name, int most)
{
    char *text = (char *)xml_attribute(element, name);
    int value;
    return scan_number(&text, most, &value) && !*text ? value : -1;
}
