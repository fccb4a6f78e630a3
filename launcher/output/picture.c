/* Slurm's order and the plan, side by side. Hosts sit in a row for each leaf group or block, take
 * their ring's colour, and show their place in the order. An arc is a ring leaving a row or taking
 * a detour, or under like= the way to a host's heaviest peer. */
#include "launcher/output/loads.h"
#include "launcher/output/output.h"
#include "launcher/placement/figures.h"
#include "launcher/placement/locate.h"
#include "launcher/placement/map/map.h"
#include "launcher/placement/traffic.h"
#include "topo/base/array.h"
#include "topo/base/phrase.h"
#include "topo/draw/svg.h"

#define MARGIN 20.0
#define HEADER 104.0
#define LABEL_WIDTH 170.0
#define CELL_WIDTH 32.0
#define CELL_HEIGHT 22.0
#define ROW_GAP 14.0
#define POD_GAP 22.0
#define LEAST_COLUMNS 10
#define MOST_COLUMNS 24

struct point {
    double x, y;
};

struct picture {
    const struct plan *plan;
    enum axis axis; /* whose rings are drawn */
    int *hosts;     /* row by row */
    struct point *corners;
    int columns;
    double panel_width, height;
};

static int compare_rows(const struct plan *plan, int first, int second)
{
    const struct plan_host *a = &plan->hosts[first], *b = &plan->hosts[second];
    for (int tier = plan->tier_count - 1; tier >= 0; tier--)
        if (a->region[tier] != b->region[tier])
            return a->region[tier] - b->region[tier];
    return a->block - b->block;
}

static int compare_hosts(const void *left, const void *right, void *plan)
{
    const struct plan_host *hosts = ((const struct plan *)plan)->hosts;
    int a = *(const int *)left, b = *(const int *)right, difference = compare_rows(plan, a, b);
    if (!difference && hosts[a].dims && hosts[b].dims)
        difference = hosts[a].cell - hosts[b].cell;
    return difference ? difference : a - b;
}

static int row_length(const struct picture *picture, int first)
{
    int end = first + 1;
    while (end < picture->plan->host_count &&
           !compare_rows(picture->plan, picture->hosts[first], picture->hosts[end]))
        end++;
    return end - first;
}

static bool starts_pod(const struct picture *picture, int index)
{
    const struct plan_host *hosts = picture->plan->hosts;
    return picture->plan->has_switches && picture->plan->tier_count > 2 &&
           (!index ||
            hosts[picture->hosts[index]].region[1] != hosts[picture->hosts[index - 1]].region[1]);
}

/* A torus that fits is drawn by its cells: a line for each y, and a gap before each further z.
 * Lines without any of the job's hosts are left out. Returns the y of the last line. */
static double lay_out_row(struct picture *picture, const int *hosts, int length, double y)
{
    const struct plan_host *all = picture->plan->hosts;
    const int *dims = all[hosts[0]].dims;
    bool grid = dims && dims[0] <= picture->columns;
    for (int i = 0; i < length; i++)
        grid = grid && all[hosts[i]].dims == dims;
    int across = grid ? dims[0] : picture->columns;
    for (int i = 0, line = 0; i < length; i++) {
        int cell = grid ? all[hosts[i]].cell : i;
        if (i && cell / across != line)
            y +=
                grid && cell / across / dims[1] != line / dims[1] ? 1.5 * CELL_HEIGHT : CELL_HEIGHT;
        line = cell / across;
        picture->corners[hosts[i]] = (struct point){LABEL_WIDTH + cell % across * CELL_WIDTH, y};
    }
    return y;
}

static void lay_out(struct picture *picture)
{
    int count = picture->plan->host_count;
    for (int i = 0; i < count; i++)
        picture->hosts[i] = i;
    qsort_r(picture->hosts, count, sizeof(int), compare_hosts, (void *)picture->plan);
    picture->columns = LEAST_COLUMNS;
    for (int i = 0; i < count; i += row_length(picture, i))
        picture->columns = MAX(picture->columns, MIN(row_length(picture, i), MOST_COLUMNS));
    double y = HEADER;
    for (int first = 0, length; first < count; first += length) {
        length = row_length(picture, first);
        y += starts_pod(picture, first) ? POD_GAP : 0;
        y = lay_out_row(picture, picture->hosts + first, length, y) + CELL_HEIGHT + ROW_GAP;
    }
    picture->panel_width = LABEL_WIDTH + picture->columns * CELL_WIDTH + 2 * MARGIN;
    picture->height = y + MARGIN;
}

static void draw_rows(FILE *out, const struct picture *picture, double left)
{
    const struct plan *plan = picture->plan;
    for (int first = 0, length; first < plan->host_count; first += length) {
        length = row_length(picture, first);
        const struct plan_host *host = &plan->hosts[picture->hosts[first]];
        const char *name = host->block_name ? host->block_name : figures_leaf_name(plan, host, -1);
        double top = picture->corners[picture->hosts[first]].y;
        double bottom = picture->corners[picture->hosts[first + length - 1]].y + CELL_HEIGHT;
        if (starts_pod(picture, first))
            svg_text(out, left, top - 10, 12, SVG_START, SVG_INK, "pod %d", host->region[1]);
        svg_rect(out,
                 (struct svg_box){left, top - 4, picture->panel_width - 2 * MARGIN + 4,
                                  bottom - top + 6},
                 SVG_PANEL, "none", name);
        svg_label(out, (struct svg_box){left + 4, top, LABEL_WIDTH - 10, CELL_HEIGHT - 2}, 11,
                  SVG_INK, name ? name : "unknown");
    }
}

/* Rings are numbered as they first appear, and a host takes that of its first rank. */
static void number_rings(const struct traffic *traffic, enum axis axis, int *rings)
{
    for (int slot = 0, count = 0; slot < traffic->plan->host_count; slot++) {
        int head =
            traffic->slot_of_rank[traffic_member(traffic, axis, traffic->first_rank[slot], 0)];
        rings[slot] = head == slot ? count++ : rings[head];
    }
}

static struct svg_box cell_of(const struct picture *picture, const struct plan_host *host,
                              double left)
{
    struct point corner = picture->corners[host - picture->plan->hosts];
    return (struct svg_box){left + corner.x, corner.y, CELL_WIDTH - 2, CELL_HEIGHT - 2};
}

static void draw_hop(FILE *out, const struct picture *picture, const struct plan_host *from,
                     const struct plan_host *to, double left)
{
    const struct plan *plan = picture->plan;
    int detour = locate_detour(plan, from, to);
    if (!detour && !compare_rows(plan, (int)(from - plan->hosts), (int)(to - plan->hosts)))
        return;
    struct svg_box a = cell_of(picture, from, left), b = cell_of(picture, to, left);
    bool down = b.y > a.y, up = b.y < a.y;
    bool far = plan->has_detours ? detour : plan->has_switches && locate_tiers(plan, from, to) > 1;
    svg_arc(out, a.x + a.width / 2, a.y + (down ? a.height : 0), b.x + b.width / 2,
            b.y + (up ? b.height : 0), 5, far ? SVG_ALERT : SVG_INK, 1.2 + 0.4 * MIN(detour, 5));
}

static void draw_exits(FILE *out, const struct picture *picture, const struct traffic *traffic,
                       int slot, double left)
{
    const struct plan_host *from = traffic_host(traffic, slot), *drawn = from;
    struct flow flows[MAX_FLOWS];
    for (int rank = traffic->first_rank[slot]; rank < traffic->first_rank[slot + 1]; rank++) {
        if (!traffic_flows(traffic, picture->axis, rank, flows))
            continue;
        const struct plan_host *to = traffic_host(traffic, traffic->slot_of_rank[flows[0].to]);
        if (to != drawn && to != from)
            draw_hop(out, picture, from, drawn = to, left);
    }
}

static void draw_hosts(FILE *out, const struct picture *picture, const struct traffic *traffic,
                       int *rings, double left)
{
    number_rings(traffic, picture->axis, rings);
    for (int slot = 0; slot < picture->plan->host_count; slot++) {
        const struct plan_host *host = traffic_host(traffic, slot);
        char number[16];
        snprintf(number, sizeof number, "%d", slot);
        svg_rect(out, cell_of(picture, host, left), svg_color(rings[slot]), "none", host->name);
        svg_label(out, cell_of(picture, host, left), 11, "white", number);
    }
}

static int draw_rings(FILE *out, const struct picture *picture, const struct traffic *traffic,
                      double left)
{
    const struct plan *plan = picture->plan;
    struct axis_figures figures;
    char hops[48] = "";
    if (figures_measure(plan, picture->axis, !traffic->order, &figures) < 0)
        return -1;
    if (plan->has_detours)
        snprintf(hops, sizeof hops, ", %lld extra hops", (long long)figures.extra_hops);
    if (plan->has_switches)
        svg_text(out, left, HEADER - 16, 12, SVG_START, SVG_INK,
                 "%lld leaf crossings, %lld pod crossings%s", (long long)figures.leaf_crossings,
                 (long long)figures.pod_crossings, hops);
    else
        svg_text(out, left, HEADER - 16, 12, SVG_START, SVG_INK, "%lld block crossings%s",
                 (long long)figures.block_crossings, hops);
    for (int slot = 0; slot < plan->host_count; slot++)
        draw_exits(out, picture, traffic, slot, left);
    return 0;
}

static void draw_heaviest(FILE *out, const struct picture *picture, const struct matrix *hosts,
                          double left)
{
    for (int host = 0; host < hosts->count; host++) {
        struct edge heaviest = {host, 0};
        FOR_EDGES (edge, hosts, host)
            if (edge->weight > heaviest.weight)
                heaviest = *edge;
        draw_hop(out, picture, &picture->plan->hosts[host], &picture->plan->hosts[heaviest.to],
                 left);
    }
}

static int draw_traffic(FILE *out, const struct picture *picture, bool before, double left)
{
    const struct plan *plan = picture->plan;
    struct matrix hosts = {0};
    struct loads loads;
    int *slurms = before ? calloc(plan->rank_count, sizeof *slurms) : NULL;
    const int *host_of = before ? slurms : plan->host_of;
    if (slurms)
        map_consecutive(plan, NULL, slurms);
    bool ready = host_of && loads_measure(plan, host_of, &loads) == 0 &&
                 matrix_contract(&hosts, &plan->traffic, host_of, plan->host_count) == 0;
    if (ready) {
        svg_text(
            out, left, HEADER - 16, 12, SVG_START, SVG_INK, "%s between hosts, %s between %s",
            bytes_figure(loads.between_hosts).text,
            bytes_figure(plan->has_switches ? loads.between_leaves : loads.between_blocks).text,
            plan->has_switches ? "leaves" : "blocks");
        draw_heaviest(out, picture, &hosts, left);
    }
    matrix_clear(&hosts);
    free(slurms);
    return ready ? 0 : -1;
}

static int draw_panel(FILE *out, const struct picture *picture, bool before)
{
    const struct plan *plan = picture->plan;
    double left = MARGIN + (before ? 0 : picture->panel_width);
    struct traffic traffic = {0};
    int *rings = calloc(plan->host_count, sizeof *rings), result = -1;
    if (rings && traffic_init(&traffic, plan, before ? NULL : plan->order) == 0) {
        svg_text(out, left, HEADER - 34, 15, SVG_START, SVG_INK, "%s",
                 before ? "Slurm's order" : "coll-topo");
        draw_rows(out, picture, left);
        draw_hosts(out, picture, &traffic, rings, left);
        result = plan->host_of ? draw_traffic(out, picture, before, left)
                               : draw_rings(out, picture, &traffic, left);
    }
    traffic_clear(&traffic);
    free(rings);
    return result;
}

static int draw(FILE *out, const struct picture *picture)
{
    const struct plan *plan = picture->plan;
    char shape[SHAPE_TEXT_SIZE], title[2 * SHAPE_TEXT_SIZE];
    if (plan->shaped)
        snprintf(title, sizeof title, "The %s groups of %s on %d hosts", axis_names[picture->axis],
                 shape_format(&plan->shape, shape), plan->host_count);
    else if (plan->host_of)
        snprintf(title, sizeof title, "The heaviest peer of each of %d hosts", plan->host_count);
    else
        snprintf(title, sizeof title, "One ring through %d hosts", plan->host_count);
    svg_begin(out, 2 * picture->panel_width + MARGIN, picture->height, title);
    svg_text(out, MARGIN, 26, 17, SVG_START, SVG_INK, "%s", title);
    svg_text(out, MARGIN, 44, 11, SVG_START, SVG_INK,
             "A cell is a host, numbered in rank order and coloured by its group. A line is a hop "
             "to another leaf or block, in red %s.",
             plan->has_detours ? "one with extra hops" : "to another pod");
    if (draw_panel(out, picture, true) < 0 || draw_panel(out, picture, false) < 0)
        return -1;
    return svg_end(out);
}

int plan_print_svg(FILE *out, const void *data)
{
    const struct plan *plan = data;
    struct picture picture = {.plan = plan,
                              .axis = AXIS_DP,
                              .hosts = calloc(plan->host_count, sizeof(int)),
                              .corners = calloc(plan->host_count, sizeof(struct point))};
    for (int axis = 0; axis < AXIS_EP && plan->shape.size[picture.axis] < 2; axis++)
        picture.axis = plan->shape.size[axis] > 1 ? axis : AXIS_DP;
    int result = -1;
    if (picture.hosts && picture.corners) {
        lay_out(&picture);
        result = draw(out, &picture);
    }
    free(picture.hosts);
    free(picture.corners);
    return result;
}
