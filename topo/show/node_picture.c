/* A node as a row of GPUs in their NUMA nodes, with their links above and their NICs below. */
#include <math.h>

#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/draw/svg.h"
#include "topo/show/show.h"

#define MARGIN 24.0
#define BOX_WIDTH 96.0
#define PITCH 108.0
#define GPU_HEIGHT 54.0
#define NIC_HEIGHT 22.0
#define NIC_PITCH 27.0
#define NIC_DROP 124.0 /* from the top of a GPU to the top of the first NIC */
#define MAX_COLUMNS (NODE_MAX_GPUS + NODE_MAX_NICS)

struct layout {
    const struct node *node;
    int columns;
    int column_numa[MAX_COLUMNS], column_depths[MAX_COLUMNS];
    int gpu_columns[NODE_MAX_GPUS];
    int nic_columns[NODE_MAX_NICS], nic_rows[NODE_MAX_NICS];
    double top; /* of the GPUs */
};

static void place_gpus(struct layout *layout)
{
    const struct node *node = layout->node;
    for (int numa = -1; numa < NODE_MAX_NUMA; numa++) {
        int start = layout->columns;
        for (int i = 0; i < node->gpu_count; i++)
            if (node->gpus[i].numa == numa)
                layout->gpu_columns[i] = layout->columns++;
        for (int i = 0; i < node->nic_count && layout->columns == start; i++)
            layout->columns += node->nics[i].numa == numa && (numa >= 0 || node->gpu_count == 0);
        for (int i = 0; i < node->numa_count && layout->columns == start && start < NODE_MAX_GPUS;
             i++)
            layout->columns += node->numa_ids[i] == numa;
        layout->columns = MIN(layout->columns, MAX_COLUMNS);
        for (int i = start; i < layout->columns; i++)
            layout->column_numa[i] = numa;
    }
}

/* A paired NIC goes under a GPU that uses it, and any other under the emptiest of the nearest. */
static int choose_column(const struct layout *layout, int nic, bool paired)
{
    const struct node *node = layout->node;
    int best = -1, best_cost = INT32_MAX;
    for (int column = 0; column < layout->columns; column++) {
        int gpu = 0;
        while (gpu < node->gpu_count && layout->gpu_columns[gpu] != column)
            gpu++;
        bool has_gpu = gpu < node->gpu_count;
        int cost = (layout->column_numa[column] != node->nics[nic].numa) << 16 |
                   (has_gpu ? node->gpus[gpu].nic_path[nic] : PATH_SYS) << 8 |
                   layout->column_depths[column];
        if ((!paired || (has_gpu && node->gpus[gpu].nic == nic)) && cost < best_cost) {
            best = column;
            best_cost = cost;
        }
    }
    /* One that serves another NUMA node is still drawn in its own. */
    bool abroad =
        best >= 0 && node->nics[nic].numa >= 0 && layout->column_numa[best] != node->nics[nic].numa;
    return paired && abroad ? -1 : best;
}

static void place_nics(struct layout *layout)
{
    memset(layout->nic_columns, -1, sizeof layout->nic_columns);
    for (int paired = 1; paired >= 0; paired--) {
        for (int i = 0; i < layout->node->nic_count; i++) {
            if (layout->nic_columns[i] < 0 &&
                (layout->nic_columns[i] = choose_column(layout, i, paired)) >= 0)
                layout->nic_rows[i] = layout->column_depths[layout->nic_columns[i]]++;
        }
    }
}

static double centre(int column)
{
    return MARGIN + (column + 0.5) * PITCH;
}

static struct svg_box nic_box(const struct layout *layout, int nic)
{
    return (struct svg_box){centre(layout->nic_columns[nic]) - BOX_WIDTH / 2,
                            layout->top + NIC_DROP + layout->nic_rows[nic] * NIC_PITCH, BOX_WIDTH,
                            NIC_HEIGHT};
}

static void draw_numa(const struct layout *layout, double bottom, FILE *out)
{
    for (int first = 0, end; first < layout->columns; first = end) {
        int numa = layout->column_numa[first], cpus = 0;
        for (end = first; end < layout->columns && layout->column_numa[end] == numa;)
            end++;
        for (int i = 0; i < layout->node->cpu_count; i++)
            cpus += layout->node->cpus[i].numa == numa;
        struct svg_box box = {MARGIN + first * PITCH + 2, layout->top - 10,
                              (end - first) * PITCH - 4, bottom - layout->top + 10};
        char text[48] = "NUMA unknown";
        if (numa >= 0)
            snprintf(text, sizeof text, cpus ? "NUMA %d, %d CPUs" : "NUMA %d", numa, cpus);
        svg_rect(out, box, SVG_PANEL, "none", NULL);
        svg_label(out, (struct svg_box){box.x, bottom - 26, box.width, 22}, 12, SVG_INK, text);
    }
}

static double arc_height(int columns_apart)
{
    return 4 + 30 * pow(columns_apart, 0.7) / 1.5;
}

static void draw_links(const struct layout *layout, FILE *out)
{
    const struct node *node = layout->node;
    struct svg_box bar = {MARGIN + 6, layout->top - 62, layout->columns * PITCH - 12, 24};
    for (int a = 0; a < node->gpu_count; a++) {
        const char *color = svg_color(node->gpus[a].domain);
        bool linked = false;
        for (int b = 0; b < node->gpu_count; b++) {
            int from = layout->gpu_columns[a], to = layout->gpu_columns[b],
                links = node->gpus[a].links[b];
            linked |= links > 0;
            if (links && from < to && !node->nvswitch)
                svg_arc(out, centre(from), layout->top, centre(to), layout->top,
                        arc_height(to - from), color, MIN(links, 3) * 1.1);
        }
        if (linked && node->nvswitch)
            svg_line(out, centre(layout->gpu_columns[a]), layout->top,
                     centre(layout->gpu_columns[a]), bar.y, color, 4);
    }
    if (node->nvswitch) {
        char text[128];
        snprintf(text, sizeof text, "NVSwitch%s%s", node->nvlink_domain[0] ? ", domain " : "",
                 node->nvlink_domain);
        svg_rect(out, bar, svg_color(0), "none", NULL);
        svg_label(out, bar, 12, "white", text);
    }
}

static void draw_gpu(const struct layout *layout, int index, FILE *out)
{
    const struct gpu *gpu = &layout->node->gpus[index];
    double x = centre(layout->gpu_columns[index]), bottom = layout->top + GPU_HEIGHT;
    struct svg_box box = {x - BOX_WIDTH / 2, layout->top, BOX_WIDTH, GPU_HEIGHT};
    if (gpu->nic >= 0) {
        struct svg_box nic = nic_box(layout, gpu->nic);
        enum pci_path path = gpu->nic_path[gpu->nic];
        const char *color = path == PATH_SYS ? SVG_ALERT : SVG_INK;
        svg_line(out, x, bottom + 18, nic.x + BOX_WIDTH / 2, nic.y, color, 1.3);
        svg_text(out, x, bottom + 13, 10, SVG_MIDDLE, color, "%s", pci_path_name(path));
    }
    svg_rect(out, box, svg_color(layout->node->links_known ? gpu->domain : 12), "none",
             gpu->uuid[0] ? gpu->uuid : NULL);
    svg_text(out, x, box.y + 20, 14, SVG_MIDDLE, "white", "GPU %d", index);
    svg_label(out, (struct svg_box){box.x, box.y + 24, BOX_WIDTH, 13}, 10, "white", gpu->bus_id);
    svg_label(out, (struct svg_box){box.x, box.y + 37, BOX_WIDTH, 13}, 10, "white", gpu->model);
}

static void draw_nic(const struct layout *layout, int index, FILE *out)
{
    const struct nic *nic = &layout->node->nics[index];
    const char *color = nic->state == NIC_DOWN && nic->rdma ? SVG_ALERT
                        : nic->rdma && nic_usable(nic)      ? SVG_INK
                                                            : "#6b7785";
    char text[NIC_NAME_SIZE + 32];
    int length = snprintf(text, sizeof text, "%s", nic->name);
    if (nic->port > 1)
        length += snprintf(text + length, sizeof text - length, ":%d", nic->port);
    snprintf(text + length, sizeof text - length, "%s", nic->state == NIC_DOWN ? " down" : "");
    svg_rect(out, nic_box(layout, index), "white", nic->rdma ? color : "none", nic->bus_id);
    svg_label(out, nic_box(layout, index), 11, color, text);
}

int node_draw(const struct node *node, FILE *out)
{
    struct layout layout = {.node = node};
    place_gpus(&layout);
    place_nics(&layout);
    int depth = 0, rdma = node_count_rdma_devices(node);
    for (int i = 0; i < layout.columns; i++)
        depth = MAX(depth, layout.column_depths[i]);
    bool arcs = !node->nvswitch && node->domain_count < node->gpu_count;
    layout.top = 70 + (node->nvswitch ? 56 : arcs ? arc_height(layout.columns) : 0);
    double bottom = layout.top + (depth ? NIC_DROP + depth * NIC_PITCH : GPU_HEIGHT + 6) + 28;
    char title[sizeof node->name + 80];
    snprintf(title, sizeof title, "%s: %d GPU%s, %d RDMA NIC%s",
             node->name[0] ? node->name : "Node", node->gpu_count, plural(node->gpu_count), rdma,
             plural(rdma));
    svg_begin(out, fmax(2 * MARGIN + layout.columns * PITCH, 620), bottom + 44, title);
    svg_text(out, MARGIN, 36, 18, SVG_START, SVG_INK, "%s", title);
    draw_numa(&layout, bottom, out);
    draw_links(&layout, out);
    for (int i = 0; i < node->gpu_count; i++)
        draw_gpu(&layout, i, out);
    for (int i = 0; i < node->nic_count; i++)
        draw_nic(&layout, i, out);
    svg_text(out, MARGIN, bottom + 26, 11, SVG_START, SVG_INK,
             "%s A line below a GPU leads to its NIC; outlined NICs have RDMA.",
             node->links_known ? "GPUs of one colour share a domain."
                               : "Links between GPUs are not stated.");
    return svg_end(out);
}
