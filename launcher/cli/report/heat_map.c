/* Two grids: lateness by rank and time, and link rates by host and rail. */
#include "launcher/cli/report/report.h"
#include "runtime/telemetry/median.h"
#include "topo/base/array.h"
#include "topo/draw/svg.h"

#define MOST_ROWS 128 /* more ranks or hosts share rows, which show their worst */
#define ROW 16
#define TIME_CELL 14
#define RAIL_CELL 72
#define LABEL 150
#define MARGIN 20
#define TOP 96
#define STRAGGLERS_SHOWN 3

/* The values that get the deepest colour. */
#define WORST_LATENESS 0.25
#define WORST_SHORTFALL 0.5

struct colour {
    char text[8];
};

/* From SVG_PANEL at 0 to SVG_ALERT at 1. */
static struct colour colour_of(double heat)
{
    static const int cold[] = {0xf1, 0xf4, 0xf7}, hot[] = {0xd7, 0x19, 0x1c};
    struct colour colour = {"#"};
    heat = MAX(0, MIN(1, heat));
    for (int i = 0; i < 3; i++)
        snprintf(colour.text + 1 + 2 * i, 3, "%02x",
                 (unsigned char)(cold[i] + (hot[i] - cold[i]) * heat));
    return colour;
}

static size_t rows_for(size_t count)
{
    return MIN(count, MOST_ROWS);
}

/* The first of `count` items in a row. */
static size_t first_in_row(size_t row, size_t count)
{
    return row * count / rows_for(count);
}

static void draw_headings(FILE *out, double left, const char *title, const char *key)
{
    svg_text(out, left, TOP - 42, 13, SVG_START, SVG_INK, "%s", title);
    svg_text(out, left, TOP - 26, 10, SVG_START, SVG_INK, "%s", key);
}

static void draw_rank(FILE *out, const struct diagnosis *diagnosis, size_t index, double y)
{
    const struct record *record = &diagnosis->report->records[index];
    const struct lateness *lateness = &diagnosis->lateness[index];
    char text[200];
    snprintf(text, sizeof text, "rank %d (%s)", record->rank, record->host);
    svg_label(out, (struct svg_box){MARGIN, y, LABEL - 4, ROW}, 11, SVG_INK, text);
    for (int column = 0; column < LATENESS_COLUMNS; column++) {
        double share = lateness->shares[column];
        snprintf(text, sizeof text, "rank %d: late for %.0f%% of this time", record->rank,
                 100 * share);
        svg_rect(out, (struct svg_box){MARGIN + LABEL + column * TIME_CELL, y, TIME_CELL, ROW},
                 colour_of(share / WORST_LATENESS).text, "white", text);
    }
}

static void draw_lateness(FILE *out, const struct diagnosis *diagnosis)
{
    size_t count = diagnosis->report->count;
    double left = MARGIN + LABEL;
    draw_headings(out, left,
                  count > MOST_ROWS ? "Lateness: the latest rank of each run of ranks" : "Lateness",
                  "Full red: others waited for this rank a quarter of the time, or more");
    svg_text(out, left, TOP - 6, 10, SVG_START, SVG_INK, "first collective");
    svg_text(out, left + LATENESS_COLUMNS * TIME_CELL, TOP - 6, 10, SVG_END, SVG_INK, "last");
    for (size_t row = 0; row < rows_for(count); row++) {
        size_t worst = first_in_row(row, count);
        for (size_t i = worst; i < first_in_row(row + 1, count); i++)
            if (diagnosis->lateness[i].seconds > diagnosis->lateness[worst].seconds)
                worst = i;
        draw_rank(out, diagnosis, worst, TOP + (double)row * ROW);
    }
}

static double lowest_rate(const struct host_traffic *host)
{
    double lowest = 1e300;
    for (const struct link *nic = host->rails; nic < host->rails + MAX_RAILS; nic++)
        if (nic->bytes || nic->lost)
            lowest = MIN(lowest, nic->lost ? 0 : link_rate(nic));
    return lowest;
}

static void draw_host(FILE *out, const struct host_traffic *host, int rails, double typical,
                      struct svg_box box)
{
    svg_label(out, box, 11, SVG_INK, host->name);
    box.x += box.width;
    box.width = RAIL_CELL;
    for (const struct link *nic = host->rails; nic < host->rails + rails; nic++) {
        double shortfall = nic->lost ? 1 : nic->busy > 0 ? 1 - link_rate(nic) / typical : 0;
        double heat = shortfall / WORST_SHORTFALL;
        svg_rect(out, box, colour_of(heat).text, "white", nic->nic);
        svg_label(out, box, 10, heat > 0.6 ? "white" : SVG_INK,
                  nic->lost    ? "lost"
                  : nic->bytes ? rate_figure(link_rate(nic)).text
                               : "unused");
        box.x += RAIL_CELL;
    }
}

static int draw_traffic(FILE *out, const struct traffic_table *traffic, double left)
{
    size_t hosts = traffic->host_count, count = 0;
    double *rates = calloc(hosts * MAX_RAILS, sizeof *rates);
    if (!rates)
        return -1;
    for (size_t i = 0; i < hosts; i++)
        for (int rail = 0; rail < traffic->rail_count; rail++)
            if (link_rate(&traffic->hosts[i].rails[rail]) > 0)
                rates[count++] = link_rate(&traffic->hosts[i].rails[rail]);
    double typical = count ? sort_for_median(rates, count) : 1;
    free(rates);

    draw_headings(out, left + LABEL / 2.0, "Link rates, by sender", "Full red: half the median");
    for (int rail = 0; rail < traffic->rail_count; rail++)
        svg_text(out, left + LABEL / 2.0 + (rail + 0.5) * RAIL_CELL, TOP - 6, 10, SVG_MIDDLE,
                 SVG_INK, "rail %d", rail);
    for (size_t row = 0; row < rows_for(hosts); row++) {
        const struct host_traffic *worst = &traffic->hosts[first_in_row(row, hosts)];
        for (size_t i = first_in_row(row, hosts); i < first_in_row(row + 1, hosts); i++)
            if (lowest_rate(&traffic->hosts[i]) < lowest_rate(worst))
                worst = &traffic->hosts[i];
        draw_host(out, worst, traffic->rail_count, typical,
                  (struct svg_box){left, TOP + (double)row * ROW, LABEL / 2.0, ROW});
    }
    return 0;
}

static void draw_verdicts(FILE *out, const struct diagnosis *diagnosis, double y)
{
    if (diagnosis->count == 0)
        svg_text(out, MARGIN, y, 12, SVG_START, SVG_INK, "No stragglers.");
    for (size_t i = 0; i < MIN(diagnosis->count, STRAGGLERS_SHOWN); i++) {
        const struct straggler *straggler = &diagnosis->stragglers[i];
        svg_text(out, MARGIN, y + (double)i * ROW, 12, SVG_START, SVG_ALERT,
                 "%zu. %.80s is %s, and cost the job %s.", i + 1,
                 part_describe(diagnosis->report, &straggler->part).text, straggler_kind(straggler),
                 seconds_figure(straggler->cost).text);
    }
}

int heat_map_print(FILE *out, const void *data)
{
    const struct diagnosis *diagnosis = data;
    const struct report *report = diagnosis->report;
    struct traffic_table traffic;
    int result = traffic_table_init(&traffic, report);
    if (result == 0) {
        double middle = 2 * MARGIN + LABEL + LATENESS_COLUMNS * TIME_CELL;
        double right = LABEL / 2.0 + MAX(2, traffic.rail_count) * RAIL_CELL + MARGIN;
        double bottom = TOP + (double)rows_for(report->count) * ROW + 28;
        double verdicts = (double)MIN(diagnosis->count, STRAGGLERS_SHOWN) * ROW;
        svg_begin(out, middle + (traffic.rail_count ? right : 0), bottom + verdicts + 12,
                  "Stragglers");
        svg_text(out, MARGIN, 28, 16, SVG_START, SVG_INK, "%s%s: %zu ranks, %s, %s",
                 report->job[0] ? "Job " : "Report", report->job, report->count,
                 seconds_figure(report_elapsed(report)).text, job_state_name(report->state));
        draw_lateness(out, diagnosis);
        if (traffic.rail_count)
            result = draw_traffic(out, &traffic, middle);
        draw_verdicts(out, diagnosis, bottom);
        result |= svg_end(out);
    }
    free(traffic.hosts);
    return result;
}
