/* Writes SVG to a stream. Text is escaped, but colours are not: never take one from input. */
#ifndef TOPO_DRAW_SVG_H
#define TOPO_DRAW_SVG_H

#include <stdio.h>

#include "topo/base/error.h"

#define SVG_INK "#1f2933"
#define SVG_FAINT "#9aa5b1"
#define SVG_PANEL "#f1f4f7"
#define SVG_ALERT "#d7191c"

struct svg_box {
    double x, y, width, height;
};

enum svg_anchor {
    SVG_START,
    SVG_MIDDLE,
    SVG_END
};

void svg_begin(FILE *out, double width, double height, const char *title);
/* Returns 0, or -1 if the stream failed. */
int svg_end(FILE *out);

/* Colours are CSS colours, or "none". `tip`, shown on hovering, may be NULL. */
void svg_rect(FILE *out, struct svg_box box, const char *fill, const char *stroke, const char *tip);
void svg_line(FILE *out, double x1, double y1, double x2, double y2, const char *color,
              double width);
/* A curve that bulges `bend` to the left of the way from the first point to the second. */
void svg_arc(FILE *out, double x1, double y1, double x2, double y2, double bend, const char *color,
             double width);
/* `y` is the baseline. */
void svg_text(FILE *out, double x, double y, double size, enum svg_anchor anchor, const char *color,
              const char *format, ...) PRINTF_LIKE(7, 8);
/* Centres text in a box; what is too long is made smaller, and then cut. */
void svg_label(FILE *out, struct svg_box box, double size, const char *color, const char *text);

/* Distinct colours for rails, rings and the like. They repeat after 16. */
const char *svg_color(int index);

#endif
