#include <inttypes.h>

#include "launcher/output/loads.h"
#include "launcher/output/output.h"
#include "launcher/placement/figures.h"
#include "topo/base/array.h"
#include "topo/base/phrase.h"
#include "topo/base/text.h"
#include "topo/hostlist.h"

#define LONGEST_ORDER 300

static void print_regions(FILE *out, const struct plan *plan, int tier, const char *noun)
{
    bool unknown = false;
    int count = 0;
    for (int i = 0; i < plan->host_count; i++) {
        count = MAX(count, plan->hosts[i].region[tier] + 1);
        unknown |= plan->hosts[i].fabric_group < 0;
    }
    fprintf(out, ", %d %s%s", count - unknown, noun, plural(count - unknown));
}

static void print_heading(FILE *out, const struct plan *plan)
{
    char shape[SHAPE_TEXT_SIZE];
    fprintf(out, "%d rank%s on %d host%s", plan->rank_count, plural(plan->rank_count),
            plan->host_count, plural(plan->host_count));
    if (plan->block_count)
        fprintf(out, ", %d block%s", plan->block_count, plural(plan->block_count));
    if (plan->has_switches)
        print_regions(out, plan, 0, "leaf group");
    if (plan->has_switches && plan->tier_count > 2)
        print_regions(out, plan, 1, "pod");
    if (plan->shaped)
        fprintf(out, "; %s, counting %s\n", shape_format(&plan->shape, shape),
                plan->counts_gpus ? "GPUs" : "tasks");
    else if (plan->host_of)
        fprintf(out, "; like %s\n", plan->request.spec->like);
    else
        fputs("; one ring\n", out);
}

static int print_order(FILE *out, const struct plan *plan)
{
    const char **names = calloc(plan->host_count, sizeof *names);
    for (int i = 0; names && i < plan->host_count; i++)
        names[i] = plan->hosts[plan->order[i]].name;
    char *list = names ? hostlist_format(names, plan->host_count) : NULL;
    const char *verdict = plan->reordered    ? ""
                          : !plan->may_order ? " (Slurm's, kept)"
                          : !plan->has_topology && !plan->host_of
                              ? " (Slurm's, for want of topology)"
                              : " (Slurm's: no better one was found)";
    if (list)
        fprintf(out, "Order: %.*s%s%s\n", LONGEST_ORDER, list,
                strlen(list) > LONGEST_ORDER ? "..." : "", verdict);
    if (plan->run_count > plan->host_count)
        fputs("Ranks change hosts, so a host's are not consecutive.\n", out);
    int result = list ? 0 : -1;
    free(list);
    free(names);
    return result;
}

static void print_counts(FILE *out, const char *label, int64_t before, int64_t after)
{
    fprintf(out, "  %-34s%10" PRId64 "%10" PRId64 "\n", label, before, after);
}

static bool knows_rails(const struct plan *plan)
{
    for (int i = 0; i < plan->host_count; i++)
        if (plan->hosts[i].binding && plan->hosts[i].binding->gpu_count &&
            plan->hosts[i].binding->rails[0] >= 0)
            return true;
    return false;
}

static void print_busiest(FILE *out, const struct axis_figures *before,
                          const struct axis_figures *after)
{
    fprintf(out, "  %-34s%10.2f%10.2f\n", "streams on the busiest link", before->busiest_streams,
            after->busiest_streams);
    if (before->busiest_link[0])
        fprintf(out, "    before: up from %s\n", before->busiest_link);
    if (after->busiest_link[0])
        fprintf(out, "    after:  up from %s\n", after->busiest_link);
}

static int print_axis(FILE *out, const struct plan *plan, enum axis axis)
{
    struct axis_figures before, after;
    char title[80];
    if (figures_measure(plan, axis, true, &before) < 0 ||
        figures_measure(plan, axis, false, &after) < 0)
        return -1;
    snprintf(title, sizeof title, "%s: %d group%s of %d", figures_axis_name(plan, axis),
             after.groups, plural(after.groups), plan->shape.size[axis]);
    if (!before.split_groups && !after.split_groups && !before.host_crossings &&
        !after.host_crossings) {
        fprintf(out, "\n%s, each inside a host\n", title);
        return 0;
    }
    fprintf(out, "\n%-36s%10s%10s\n", title, "before", "after");
    if (axis != AXIS_DP && axis != AXIS_PP)
        print_counts(out, "groups across NVLink domains", before.split_groups, after.split_groups);
    if (plan->block_count)
        print_counts(out, "block crossings", before.block_crossings, after.block_crossings);
    if (plan->has_switches) {
        print_counts(out, "leaf crossings", before.leaf_crossings, after.leaf_crossings);
        print_counts(out, "pod crossings", before.pod_crossings, after.pod_crossings);
    }
    if (plan->has_detours)
        print_counts(out, "extra hops", before.extra_hops, after.extra_hops);
    if (!plan->has_topology)
        print_counts(out, "host crossings", before.host_crossings, after.host_crossings);
    if (knows_rails(plan))
        print_counts(out, "rail mismatches", before.rail_mismatches, after.rail_mismatches);
    if (plan->has_switches)
        print_busiest(out, &before, &after);
    return 0;
}

static void print_bytes(FILE *out, const char *label, double before, double after)
{
    fprintf(out, "  %-34s%10s%10s\n", label, bytes_figure(before).text, bytes_figure(after).text);
}

static int print_traffic(FILE *out, const struct plan *plan)
{
    struct loads before, after;
    if (loads_measure(plan, NULL, &before) < 0 || loads_measure(plan, plan->host_of, &after) < 0)
        return -1;
    fprintf(out, "\ntraffic: %-27s%10s%10s\n", bytes_figure(matrix_total(&plan->traffic)).text,
            "before", "after");
    print_bytes(out, "between hosts", before.between_hosts, after.between_hosts);
    if (plan->block_count)
        print_bytes(out, "between blocks", before.between_blocks, after.between_blocks);
    if (plan->has_switches) {
        print_bytes(out, "between leaves", before.between_leaves, after.between_leaves);
        print_bytes(out, "between pods", before.between_pods, after.between_pods);
    }
    if (plan->has_detours)
        print_bytes(out, "on extra hops", before.detours, after.detours);
    print_bytes(out, "at the busiest host", before.busiest_host, after.busiest_host);
    if (plan->has_switches)
        print_bytes(out, "on the busiest way up", before.busiest_way_up, after.busiest_way_up);
    return 0;
}

int plan_explain(const struct plan *plan, FILE *out)
{
    enum axis axes[AXIS_COUNT];
    print_heading(out, plan);
    if (print_order(out, plan) < 0 || (plan->host_of && print_traffic(out, plan) < 0))
        return -1;
    for (int i = 0, count = figures_axes(plan, axes); i < count; i++)
        if (print_axis(out, plan, axes[i]) < 0)
            return -1;
    return ferror(out) ? -1 : 0;
}
