/* An XML document as a tree, read with expat. */
#ifndef TOPO_BASE_XML_H
#define TOPO_BASE_XML_H

#include <stdbool.h>
#include <stddef.h>

#include "topo/base/error.h"

struct xml {
    struct xml *parent, *child, *next;
    int line;
    int next_root; /* of the root: the line on which another document starts, or 0 */
    int order;     /* in the document, from 0 */
    char *text;    /* what it holds besides elements, or NULL */
    size_t text_length, text_room;
    char *name;
    char *attributes[]; /* name, value, ..., NULL */
};

/* Reads the first element called `root`, and ignores what surrounds it, such as a shell's prompts.
 * It blanks the comments in `text`. NULL on failure; errors start with `name`. */
struct xml *xml_parse(char *text, const char *root, const char *name, struct error *error);
void xml_destroy(struct xml *root);

/* The next element in document order, or NULL after the last one below `top`. */
struct xml *xml_walk(const struct xml *at, const struct xml *top);

bool xml_is(const struct xml *element, const char *name);
/* "" if it is absent. */
const char *xml_attribute(const struct xml *element, const char *name);
/* A number from 0 to `most`, or else -1. */
int xml_number(const struct xml *element, const char *name, int most);

#endif
