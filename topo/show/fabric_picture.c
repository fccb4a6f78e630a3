/* A fabric as a panel for each pod, with a card for each leaf group: a square a leaf, coloured by
 * rail, and a square a host. Single cables would be a grey smear at any real size. */
#include <math.h>

#include "topo/base/array.h"
#include "topo/base/table.h"
#include "topo/base/text.h"
#include "topo/check/check.h"
#include "topo/draw/svg.h"
#include "topo/fabric/rate.h"
#include "topo/fabric/summary.h"
#include "topo/show/show.h"

#define MARGIN 24.0
#define CORE_WIDTH 28.0
#define BAR_HEIGHT 22.0
#define CARD_WIDTH 136.0
#define GAP 12.0
#define CELL 12.0
#define CELLS_ACROSS 10
#define MOST_ARC_PODS 48
#define ARC_ROOM 120.0
#define MOST_CELLS 400 /* on one card */

struct picture {
    const struct fabric *fabric;
    FILE *out;  /* NULL while measuring */
    int across; /* cards in a row */
    double left;
    bool arcs;                    /* for a dragonfly's global links, in place of the core's bar */
    double pod_ys[MOST_ARC_PODS]; /* where they end */
    struct findings findings;
    struct table faults; /* by subject */
};

struct card {
    const int *hosts;
    int host_count;
    const struct fabric_group *group; /* or else */
    const struct fabric_block *block;
};

static const char *fault_of(const struct picture *picture, const char *name)
{
    int index = table_find_name(&picture->faults, name);
    return index < 0 ? NULL : picture->findings.items[index].text;
}

static void draw_square(const struct picture *picture, struct svg_box box, const char *color,
                        const char *name, bool is_leaf)
{
    const char *fault = fault_of(picture, name);
    char tip[1024];
    snprintf(tip, sizeof tip, "%s%s%s", name, fault ? ": " : "", fault ? fault : "");
    svg_rect(picture->out, box, fault && !is_leaf ? SVG_ALERT : color, "none", tip);
    if (fault && is_leaf)
        svg_rect(picture->out, (struct svg_box){box.x, box.y - 5, box.width, 4}, SVG_ALERT, "none",
                 tip);
}

static void draw_leaves(const struct picture *picture, const struct fabric_group *group, double x,
                        double y)
{
    const struct fabric *fabric = picture->fabric;
    double pitch = (CARD_WIDTH - 14) / fabric->rail_count;
    for (int rail = 0; rail < fabric->rail_count; rail++) {
        struct svg_box box = {x + 8 + rail * pitch, y + 8, pitch - 2, 14};
        if (group->leaves[rail] < 0) {
            if (group->compute)
                svg_rect(picture->out, box, "white", SVG_ALERT, "no leaf on this rail");
            continue;
        }
        const char *name = fabric->switches[group->leaves[rail]].name;
        draw_square(picture, box, group->compute ? svg_color(rail) : SVG_FAINT, name, true);
        if (fabric->rail_count == 1)
            svg_label(picture->out, box, 10, "white", name);
    }
}

/* A torus that fits is drawn by its cells: a row for each y, and a gap before each further z. */
static bool is_grid(const struct card *card)
{
    const int *dims = card->block ? card->block->dims : NULL;
    return dims && dims[0] && dims[0] <= CELLS_ACROSS && torus_size(dims) <= MOST_CELLS &&
           card->host_count <= torus_size(dims);
}

static struct svg_box cell_box(const struct card *card, int index)
{
    int across = is_grid(card) ? card->block->dims[0] : CELLS_ACROSS, row = index / across;
    int plane = is_grid(card) ? row / card->block->dims[1] : 0;
    return (struct svg_box){9 + index % across * CELL, 28 + row * CELL + plane * CELL / 2, CELL - 2,
                            CELL - 2};
}

static double card_height(const struct card *card)
{
    int cells = is_grid(card) ? torus_size(card->block->dims) : MIN(card->host_count, MOST_CELLS);
    return 34 + (cells ? cell_box(card, cells - 1).y + CELL : 28);
}

static void draw_card(struct picture *picture, const struct card *card, struct svg_box box)
{
    const struct fabric *fabric = picture->fabric;
    char *names = fabric_hostlist(fabric, card->hosts, card->host_count), text[64];
    picture->findings.incomplete |= !names;
    svg_rect(picture->out, box, "white", SVG_FAINT, names);
    if (card->group)
        draw_leaves(picture, card->group, box.x, box.y);
    else
        svg_label(picture->out, (struct svg_box){box.x, box.y + 8, box.width, 14}, 11, SVG_INK,
                  card->block->name);
    for (int i = 0; i < MIN(card->host_count, MOST_CELLS); i++) {
        const struct fabric_host *host = &fabric->hosts[card->hosts[i]];
        struct svg_box cell = cell_box(card, is_grid(card) && host->cell >= 0 ? host->cell : i);
        cell.x += box.x;
        cell.y += box.y;
        draw_square(picture, cell,
                    host->block >= 0 ? svg_color(host->block)
                    : host->compute  ? "#52606d"
                                     : "#c5ccd3",
                    host->name, false);
    }
    int length =
        snprintf(text, sizeof text, "%d host%s", card->host_count, plural(card->host_count));
    if (card->group && card->group->oversubscription > 0)
        snprintf(text + length, sizeof text - length, ", %.2f:1", card->group->oversubscription);
    if (card->block && card->block->dims[0])
        snprintf(text, sizeof text, "%s", torus_name(card->block->dims).text);
    svg_label(picture->out, (struct svg_box){box.x, box.y + box.height - 32, box.width, 14}, 10,
              SVG_INK, names ? names : "");
    svg_label(picture->out, (struct svg_box){box.x, box.y + box.height - 18, box.width, 14}, 10,
              SVG_INK, text);
    free(names);
}

static struct card card_at(const struct fabric *fabric, bool blocks, int index)
{
    if (blocks)
        return (struct card){fabric_block_hosts(fabric, index), fabric->blocks[index].host_count,
                             NULL, &fabric->blocks[index]};
    return (struct card){fabric_group_hosts(fabric, index), fabric->groups[index].host_count,
                         &fabric->groups[index], NULL};
}

/* Draws cards `first` up to `end` in rows under a bar, and returns the y below them. */
static double draw_panel(struct picture *picture, bool blocks, int first, int end,
                         const char *label, double y)
{
    for (int row = first; row < end; row += picture->across) {
        int count = MIN(picture->across, end - row);
        double height = 0, top = y + (row == first ? BAR_HEIGHT : 4) + GAP;
        for (int i = 0; i < count; i++) {
            struct card card = card_at(picture->fabric, blocks, row + i);
            height = fmax(height, card_height(&card));
        }
        /* A later row hangs from a thin continuation of the bar. */
        struct svg_box bar = {picture->left, y, count * (CARD_WIDTH + GAP) - GAP, top - GAP - y};
        for (int i = 0; picture->out && i < count; i++) {
            struct card card = card_at(picture->fabric, blocks, row + i);
            struct svg_box box = {picture->left + i * (CARD_WIDTH + GAP), top, CARD_WIDTH, height};
            if (!blocks)
                svg_line(picture->out, box.x + CARD_WIDTH / 2, y, box.x + CARD_WIDTH / 2, top,
                         SVG_FAINT, 2);
            draw_card(picture, &card, box);
        }
        if (picture->out && (!blocks || row == first))
            svg_rect(picture->out, bar, "#d9e0e7", "none", NULL);
        if (picture->out && row == first)
            svg_label(picture->out, bar, 12, SVG_INK, label);
        y = top + height + GAP;
    }
    return y + GAP;
}

static double draw_pod(struct picture *picture, int first, int end, double y)
{
    const struct fabric *fabric = picture->fabric;
    int pod = fabric->groups[first].region[1], hosts = 0;
    for (int i = first; i < end; i++)
        hosts += fabric->groups[i].host_count;
    char label[128];
    int length = snprintf(label, sizeof label, "Pod %d: %d host%s", pod, hosts, plural(hosts));
    if (end - first == 1 && !fabric->groups[first].compute)
        snprintf(label, sizeof label, "Service hosts");
    double uplink = fabric_uplink_mbit(fabric, 1, pod);
    if (fabric->tier_count > 2 && uplink > 0 && end - first > 1)
        snprintf(label + length, sizeof label - length, ", %s up on each rail",
                 bandwidth_name(uplink).text);
    if (picture->arcs)
        picture->pod_ys[pod] = y + BAR_HEIGHT / 2;
    else if (picture->out && fabric->tier_count > 2)
        svg_line(picture->out, MARGIN, y + BAR_HEIGHT / 2, picture->left, y + BAR_HEIGHT / 2,
                 SVG_FAINT, 3);
    return draw_panel(picture, false, first, end, label, y);
}

/* Pods that meet in the core share a bar on the left. */
static double draw_body(struct picture *picture, double y)
{
    const struct fabric *fabric = picture->fabric;
    const struct fabric_group *groups = fabric->groups;
    double core_top = y;
    for (int first = 0, end; first < fabric->group_count; first = end) {
        for (end = first;
             end < fabric->group_count && groups[end].region[1] == groups[first].region[1];)
            end++;
        y = draw_pod(picture, first, end, y);
        if (end < fabric->group_count && groups[end].region[2] == groups[first].region[2])
            continue;
        struct svg_box core = {MARGIN, core_top, CORE_WIDTH + 6, y - core_top - 2 * GAP};
        if (picture->out && fabric->tier_count > 2 && !picture->arcs) {
            svg_rect(picture->out, core, "#52606d", "none", NULL);
            svg_label(picture->out, core, 11, "white",
                      fabric->shape == FABRIC_TREE ? "Core" : "Global");
        }
        core_top = y;
    }
    return fabric->block_count ? draw_panel(picture, true, 0, fabric->block_count, "Blocks", y) : y;
}

/* A switch without hosts is in the pod of a leaf that a local link leads to. */
static int pod_of_switch(const struct fabric *fabric, int index)
{
    const struct fabric_switch *at = &fabric->switches[index];
    int group = at->level == 0 ? at->group : -1;
    for (int i = 0; group < 0 && i < at->link_count; i++)
        if (!fabric->links[fabric->switch_links[at->first_link + i]].global)
            group = fabric->switches[fabric_neighbour(fabric, index, i)].group;
    return group < 0 ? -1 : fabric->groups[group].region[1];
}

/* An arc for each two pods, as wide as their cables are many. */
static void draw_global_links(const struct picture *picture)
{
    const struct fabric *fabric = picture->fabric;
    int cables[MOST_ARC_PODS][MOST_ARC_PODS] = {0}, most = 1;
    for (int i = 0; i < fabric->link_count; i++) {
        const struct fabric_link *link = &fabric->links[i];
        int a = link->global ? pod_of_switch(fabric, link->ends[0]) : -1;
        int b = link->global ? pod_of_switch(fabric, link->ends[1]) : -1;
        if (a < 0 || b < 0 || a == b)
            continue;
        int count = ++cables[MIN(a, b)][MAX(a, b)];
        most = MAX(most, count);
    }
    for (int a = 0; a < fabric->pod_count; a++)
        for (int b = a + 1; b < fabric->pod_count; b++)
            if (cables[a][b])
                svg_arc(picture->out, picture->left, picture->pod_ys[b], picture->left,
                        picture->pod_ys[a], ARC_ROOM * sqrt((b - a) / (fabric->pod_count - 1.0)),
                        SVG_FAINT, 0.5 + 2.0 * cables[a][b] / most);
}

static void draw_heading(const struct picture *picture, const char *title)
{
    const struct fabric *fabric = picture->fabric;
    double x = MARGIN;
    svg_text(picture->out, x, 36, 18, SVG_START, SVG_INK, "%s", title);
    for (int rail = 0; fabric->rail_count > 1 && rail < fabric->rail_count; rail++) {
        struct svg_box box = {x, 48, 42, 16};
        char text[24];
        snprintf(text, sizeof text, "rail %d", rail);
        svg_rect(picture->out, box, svg_color(rail), "none", NULL);
        svg_label(picture->out, box, 10, "white", text);
        x += 45;
    }
    svg_text(picture->out, MARGIN, 80, 11, SVG_START, SVG_INK,
             "A card is %s; a small square is a host%s.%s%s",
             fabric->group_count ? "a leaf group, with its leaves on top" : "a block",
             fabric->block_count ? ", coloured by block" : "",
             picture->arcs ? " Arcs are global links." : "",
             picture->findings.count ? " Red marks what coll-topo check names." : "");
}

static int widest_panel(const struct fabric *fabric)
{
    int widest = MAX(fabric->block_count, 1);
    for (int i = 0, run = 0; i < fabric->group_count; i++) {
        run = i > 0 && fabric->groups[i].region[1] == fabric->groups[i - 1].region[1] ? run + 1 : 1;
        widest = MAX(widest, run);
    }
    return widest;
}

int fabric_draw(const struct fabric *fabric, FILE *out)
{
    struct fabric_summary summary = fabric_summarise(fabric);
    struct picture picture = {fabric,
                              .left = MARGIN + (fabric->tier_count > 2 ? CORE_WIDTH + 24 : 0)};
    picture.arcs = fabric->shape != FABRIC_TREE && fabric->pod_count <= MOST_ARC_PODS;
    if (picture.arcs)
        picture.left = MARGIN + ARC_ROOM;
    picture.across =
        MIN(widest_panel(fabric), MAX(10, (int)sqrt(fabric->group_count + fabric->block_count)));
    check_fabric(fabric, &picture.findings);
    for (size_t i = 0; i < picture.findings.count; i++)
        picture.findings.incomplete |=
            table_add_name(&picture.faults, picture.findings.items[i].subject, (int)i) < 0;
    char title[160];
    if (fabric->group_count > 0)
        snprintf(title, sizeof title, "%d compute host%s, %d rail%s, %d leaf group%s, %d pod%s",
                 summary.compute_hosts, plural(summary.compute_hosts), fabric->rail_count,
                 plural(fabric->rail_count), summary.groups, plural(summary.groups), summary.pods,
                 plural(summary.pods));
    else
        snprintf(title, sizeof title, "%d host%s, %d block%s", fabric->host_count,
                 plural(fabric->host_count), fabric->block_count, plural(fabric->block_count));
    double height = draw_body(&picture, 96);
    picture.out = out;
    svg_begin(out, fmax(picture.left + picture.across * (CARD_WIDTH + GAP) + GAP, 790), height,
              title);
    draw_heading(&picture, title);
    if (picture.arcs)
        draw_global_links(&picture);
    draw_body(&picture, 96);
    int result = svg_end(out) < 0 || picture.findings.incomplete ? -1 : 0;
    table_clear(&picture.faults);
    findings_clear(&picture.findings);
    return result;
}
