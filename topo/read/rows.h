/* A snapshot's "links" and "ports" hold nearly all of its bytes, and jansson takes seconds over
 * those of a large fabric. So they are set aside, and scanned in place. */
#ifndef TOPO_READ_ROWS_H
#define TOPO_READ_ROWS_H

#include <stdbool.h>
#include <stddef.h>

/* Each points at its list's opening bracket, or is NULL. */
struct rows {
    char *links, *ports;
};

/* Returns the JSON object in `text` with those two lists emptied, and all its line ends kept. The
 * caller frees it. NULL without memory. */
char *rows_set_aside(char *text, struct rows *rows);

/* These move `*at` past any white space and what they match. A cell comes with the comma or bracket
 * `after` it. */
bool rows_scan_mark(char **at, char mark);
bool rows_scan_number(char **at, int least, int most, int *value, char after);
bool rows_scan_text(char **at, char *text, size_t size, char after);

#endif
