/* Helpers for text that people saved from a terminal. */
#ifndef TOPO_BASE_TEXT_H
#define TOPO_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Drops escape sequences, and colour codes whose escape byte was lost or spelled out. Applies
 * backspaces, and turns no-break spaces into spaces. It works in place. */
void text_clean(char *text);

/* Start from {text}. The text is cut up in place. */
struct lines {
    char *rest;
    int number;
};

/* The next line without the white space around it, or NULL. */
char *lines_next(struct lines *lines);

/* For a line that is still part of its text: the start of the next, and whether it holds `part`. */
char *line_after(char *line);
bool line_holds(const char *line, const char *part);

/* These move `*at` past any blanks and what they match, and on no match leave it alone. */
bool scan_word(char **at, const char *word); /* in either letter case */
bool scan_number(char **at, int most, int *value);
bool scan_hex(char **at, uint64_t *value); /* with or without 0x */

/* Copies as much as fits, without surrounding blanks, and with ? for control characters and for
 * bytes that are not UTF-8. The copy is safe in JSON and on a terminal. */
void text_copy(char *to, size_t size, const char *from);
#define TEXT_COPY(array, from) text_copy(array, sizeof(array), from)

/* The same for a path's last part, without its extension. */
void text_file_stem(char *to, size_t size, const char *path);

/* The length of the printable UTF-8 character at `text`, or 0. */
int text_character_size(const char *text);

/* "" for one, and "s" otherwise. */
const char *plural(int count);

#endif
