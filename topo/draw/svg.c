#include "topo/draw/svg.h"

#include <math.h>
#include <stdarg.h>

#include "topo/base/array.h"
#include "topo/base/text.h"

#define CHARACTER_WIDTH 0.6 /* of the font size, at most, on average */
#define SMALLEST_FONT 7.0

static void put_text(FILE *out, const char *text, int most)
{
    for (; *text && most > 0; most--) {
        int size = text_character_size(text);
        if (size > 0 && !strchr("<>&\"", *text))
            fwrite(text, 1, size, out);
        else if (size > 0 || *text == '\n')
            fprintf(out, "&#%d;", *text);
        else
            fputc('?', out);
        text += MAX(size, 1);
    }
    if (*text)
        fputs("&#8230;", out);
}

static void put_title(FILE *out, const char *title)
{
    fputs("<title>", out);
    put_text(out, title, 4096);
    fputs("</title>", out);
}

void svg_begin(FILE *out, double width, double height, const char *title)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
            "viewBox=\"0 0 %.0f %.0f\" font-family=\"Helvetica, Arial, sans-serif\">\n",
            width, height, width, height);
    put_title(out, title);
    fputs("\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n", out);
}

int svg_end(FILE *out)
{
    fputs("</svg>\n", out);
    return ferror(out) ? -1 : 0;
}

void svg_rect(FILE *out, struct svg_box box, const char *fill, const char *stroke, const char *tip)
{
    fprintf(out,
            "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" rx=\"2\" fill=\"%s\" "
            "stroke=\"%s\">",
            box.x, box.y, box.width, box.height, fill, stroke);
    if (tip)
        put_title(out, tip);
    fputs("</rect>\n", out);
}

void svg_line(FILE *out, double x1, double y1, double x2, double y2, const char *color,
              double width)
{
    fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" stroke-width=\"%.1f\"/>\n", x1, y1,
            x2, y2, color, width);
}

void svg_arc(FILE *out, double x1, double y1, double x2, double y2, double bend, const char *color,
             double width)
{
    /* A quadratic curve reaches half way to its control point. */
    double scale = 2 * bend / fmax(hypot(x2 - x1, y2 - y1), 1e-9);
    fprintf(out,
            "<path d=\"M%.1f %.1fQ%.1f %.1f %.1f %.1f\" fill=\"none\" stroke=\"%s\" "
            "stroke-width=\"%.1f\"/>\n",
            x1, y1, (x1 + x2) / 2 + (y2 - y1) * scale, (y1 + y2) / 2 - (x2 - x1) * scale, x2, y2,
            color, width);
}

static void open_text(FILE *out, double x, double y, double size, enum svg_anchor anchor,
                      const char *color)
{
    static const char *const anchors[] = {"start", "middle", "end"};
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" font-size=\"%.1f\" text-anchor=\"%s\" fill=\"%s\">",
            x, y, size, anchors[anchor], color);
}

void svg_text(FILE *out, double x, double y, double size, enum svg_anchor anchor, const char *color,
              const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    open_text(out, x, y, size, anchor, color);
    put_text(out, text, sizeof text);
    fputs("</text>\n", out);
}

void svg_label(FILE *out, struct svg_box box, double size, const char *color, const char *text)
{
    double room = (box.width - 4) / CHARACTER_WIDTH;
    size = fmin(size, fmax(SMALLEST_FONT, room / fmax(1, (double)strlen(text))));
    open_text(out, box.x + box.width / 2, box.y + box.height / 2 + 0.35 * size, size, SVG_MIDDLE,
              color);
    put_text(out, text, (int)(room / size + 0.01));
    fputs("</text>\n", out);
}

const char *svg_color(int index)
{
    static const char *const colors[] = {
        "#1f6fb2", "#e07b00", "#2a9d5c", "#8e5bbf", "#00a0b0", "#b8568f", "#8a8f1f", "#8c5a3c",
        "#5a9bd8", "#c9a227", "#17624a", "#4b3f99", "#607d8b", "#d98aa8", "#6fb65a", "#33475b",
    };
    return colors[(unsigned)index % ARRAY_LENGTH(colors)];
}
