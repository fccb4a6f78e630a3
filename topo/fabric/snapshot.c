/* Writes a fabric as JSON, row by row: a line a cable keeps the file easy to diff and to grep, and
 * a large fabric is never held twice. */
#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/base/json.h"
#include "topo/fabric/summary.h"

static int print_value(FILE *out, json_t *value)
{
    int result = value ? json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9)) : -1;
    json_decref(value);
    return result;
}

static json_t *known(int index)
{
    return index >= 0 ? json_integer(index) : NULL;
}

static int print_block_size(FILE *out, const struct fabric *fabric, int index)
{
    return fprintf(out, "%d", fabric->block_sizes[index]);
}

/* NULL for none. */
static json_t *numbers(const int values[], int count)
{
    json_t *list = count > 0 ? json_array() : NULL;
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_integer(values[i]));
    return list;
}

static int print_block(FILE *out, const struct fabric *fabric, int index)
{
    const struct fabric_block *block = &fabric->blocks[index];
    return print_value(
        out, json_pack("{s:s,s:i,s:o*,s:o*}", "name", block->name, "hosts", block->host_count,
                       "dims", numbers(block->dims, block->dims[0] ? TORUS_DIMS : 0), "aggregates",
                       numbers(block->aggregates, fabric->aggregate_tiers)));
}

static int print_group(FILE *out, const struct fabric *fabric, int index)
{
    const struct fabric_group *group = &fabric->groups[index];
    return print_value(
        out,
        json_pack("{s:i,s:i,s:i,s:b,s:o*}", "pod", group->region[1], "hosts", group->host_count,
                  "rails", group->rail_count, "compute", group->compute, "oversubscription",
                  group->oversubscription ? json_real(group->oversubscription) : NULL));
}

static int print_host(FILE *out, const struct fabric *fabric, int index)
{
    const struct fabric_host *host = &fabric->hosts[index];
    return print_value(out, json_pack("{s:s,s:o*,s:o*,s:o*,s:o*,s:b}", "name", host->name, "group",
                                      known(host->group), "pod", known(host->pod), "block",
                                      known(host->block), "cell", known(host->cell), "compute",
                                      host->compute));
}

static int print_switch(FILE *out, const struct fabric *fabric, int index)
{
    const struct fabric_switch *at = &fabric->switches[index];
    return print_value(out,
                       json_pack("{s:s,s:o*,s:o*,s:o*,s:o*,s:o*}", "name", at->name, "guid",
                                 at->guid ? json_guid(at->guid) : NULL, "level", known(at->level),
                                 "group", known(at->group), "rail", known(at->rail), "storage",
                                 at->storage ? json_true() : NULL));
}

static int print_link(FILE *out, const struct fabric *fabric, int index)
{
    const struct fabric_link *link = &fabric->links[index];
    return fprintf(out, "[%d,%d,%d,%d,%d,%" PRIu32 "]", link->ends[0], link->ports[0],
                   link->ends[1], link->ports[1], link->rate.lanes, link->rate.mbit);
}

static int print_port(FILE *out, const struct fabric *fabric, int index)
{
    const struct fabric_port *port = &fabric->ports[index];
    fprintf(out, "[%d,", port->host);
    if (print_value(out, json_string(port->device)) < 0)
        return -1;
    fprintf(out, ",%d,\"0x%016" PRIx64 "\",%d,%d,%d,%" PRIu32, port->number, port->guid, port->leaf,
            port->leaf_port, port->rate.lanes, port->rate.mbit);
    if (port->leaf_port_name &&
        (fputc(',', out) < 0 || print_value(out, json_string(port->leaf_port_name)) < 0))
        return -1;
    return fputc(']', out);
}

static json_t *summary_to_json(const struct fabric *fabric)
{
    struct fabric_summary summary = fabric_summarise(fabric);
    double worst = MAX(summary.oversubscription, summary.pod_oversubscription);
    json_int_t bisection = (json_int_t)fabric_bisection_mbit(fabric);
    return json_pack(
        "{s:i,s:i,s:i,s:i,s:i,s:i,s:i,s:i,s:i,s:i,s:o,s:o,s:s*}", "hosts", fabric->host_count,
        "switches", fabric->switch_count, "leaf_switches", summary.leaf_switches, "blocks",
        fabric->block_count, "rails", fabric->rail_count, "compute_hosts", summary.compute_hosts,
        "leaf_groups", summary.groups, "pods", summary.pods, "tiers", fabric->tier_count,
        "unnamed_ports", summary.unnamed_ports, "oversubscription",
        worst > 0 ? json_real(worst) : json_null(), "bisection_mbit",
        bisection > 0 ? json_integer(bisection) : json_null(), "shape", fabric_shape_name(fabric));
}

static int print_fabric(FILE *out, const void *data)
{
    const struct fabric *fabric = data;
    const struct {
        const char *key;
        int count;
        int (*print)(FILE *out, const struct fabric *fabric, int index);
    } lists[] = {
        {"block_sizes", fabric->block_size_count, print_block_size},
        {"blocks", fabric->block_count, print_block},
        {"groups", fabric->group_count, print_group},
        {"hosts", fabric->host_count, print_host},
        {"switches", fabric->switch_count, print_switch},
        {"links", fabric->link_count, print_link},
        {"ports", fabric->port_count, print_port},
    };
    fprintf(out, "{\n\"version\": %d,\n\"kind\": \"fabric\",\n\"cabled\": %s,\n\"summary\": ",
            TOPO_JSON_VERSION, fabric->cabled ? "true" : "false");
    if (print_value(out, summary_to_json(fabric)) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        fprintf(out, ",\n\"%s\": [", lists[i].key);
        for (int row = 0; row < lists[i].count; row++)
            if (fputs(row ? ",\n" : "\n", out) < 0 || lists[i].print(out, fabric, row) < 0)
                return -1;
        fputc(']', out);
    }
    return fputs("\n}\n", out) < 0 ? -1 : 0;
}

int fabric_write_json(const struct fabric *fabric, const char *path, struct error *error)
{
    return file_write(path, print_fabric, fabric, error);
}
