/* Text whose lines carry prefixes: the labels of srun -l, pdsh or mpirun, the quote marks of a
 * mail, the headers of a log, or several of those. */
#ifndef TOPO_READ_PREFIX_H
#define TOPO_READ_PREFIX_H

#include <stddef.h>

#include "topo/base/error.h"

/* The lines of one label, without their prefixes. */
struct stream {
    char *label; /* without its colon; "" for none */
    char *text;
    int *numbers; /* of its lines, in the whole text */
    size_t length, text_room, line_count, number_room;
};

/* Start from {0}. They are in the order of their labels. */
struct streams {
    struct stream *items;
    size_t count, room;
};

/* What follows one prefix at the start of `line`, or NULL if it has none. */
char *prefix_skip(char *line);

/* Takes `depth` prefixes off each line, and sorts the lines by label, since hosts' output is
 * interleaved. A line with fewer goes with the one above, but the line before the first that has
 * them goes with that. Returns 0, or -1 without memory. */
int streams_split(struct streams *streams, char *text, int depth);
void streams_clear(struct streams *streams);

/* Makes a message that starts with "NAME:LINE:" count lines as the whole text does. */
void stream_renumber(const struct stream *stream, const char *name, struct error *message);

#endif
