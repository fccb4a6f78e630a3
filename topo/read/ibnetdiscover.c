/* ibnetdiscover's default and grouped output: a record for each node, then a line for each cable.
 *
 *   Switch 41 "S-1c34da0300728866"  # "leaf1" enhanced port 0 lid 16 lmc 0
 *   [1] "H-1c34da0300608820"[1](1c34da0300608820)  # "n1 mlx5_0" lid 837 4xHDR
 *   Ca 1 "H-1c34da0300608820"  # "n1 mlx5_0"
 *   [1](1c34da0300608820) "S-1c34da0300728866"[1]  # lid 837 lmc 0 "leaf1" lid 16 4xHDR
 */
#include <ctype.h>
#include <inttypes.h>

#include "topo/base/array.h"
#include "topo/base/table.h"
#include "topo/base/text.h"
#include "topo/fabric/rate.h"
#include "topo/read/readers.h"

#define WAY_OUT "save the whole output of ibnetdiscover again"

struct end {
    char kind; /* 'S', 'H' or, for a router, 'R' */
    uint64_t guid, port_guid;
    int port;
    const char *description;
};

/* A host's cable as its switch lists it, kept until the adapter's own record confirms it. */
struct listed_port {
    struct fabric_port port;
    const char *description;
    int line;
    bool confirmed;
};

struct switch_state {
    int mentioned_at;
    uint64_t guid;
    bool recorded;
};

struct reader {
    struct builder *builder;
    const char *name;
    struct lines lines;
    struct end record; /* its kind is 0 between records */
    int record_switch; /* its index, if it is a switch */
    bool uncabled;     /* it is an adapter, and has had no cable yet */
    bool any_adapter_record;
    struct switch_state *switches;
    size_t switch_room;
    struct listed_port *listed_ports;
    size_t listed_port_count, listed_port_room;
    struct table sighted; /* by port GUID */
    struct error *error;
};

/* "S-1c34da0300728866", with the quotes. */
static bool scan_node(char **at, struct end *end)
{
    if (!scan_word(at, "\"") || !**at || (*at)[1] != '-')
        return false;
    end->kind = (char)toupper((unsigned char)**at);
    *at += 2;
    return strchr("SHR", end->kind) && scan_hex(at, &end->guid) && end->guid && scan_word(at, "\"");
}

/* [3], then perhaps a chassis's [ext 12] and the port's (GUID), in either order. */
static bool scan_port(char **at, struct end *end)
{
    int outer;
    if (!scan_word(at, "[") || !scan_number(at, FABRIC_MAX_PORT_NUMBER, &end->port) ||
        !scan_word(at, "]"))
        return false;
    for (;;) {
        if (scan_word(at, "[ext")) {
            if (!scan_number(at, 1 << 20, &outer) || !scan_word(at, "]"))
                return false;
        } else if (!scan_word(at, "(")) {
            return true;
        } else if (!scan_hex(at, &end->port_guid) || !scan_word(at, ")")) {
            return false;
        }
    }
}

/* The description may itself hold quotes, so it runs from the first to the last. */
static bool scan_description(char **at, struct end *end)
{
    char *first = strchr(*at, '"'), *last = strrchr(*at, '"');
    end->description = "";
    if (!first)
        return true;
    if (first == last)
        return false;
    *last = '\0';
    end->description = first + 1;
    *at = last + 1;
    return true;
}

static struct link_rate find_rate(char *text)
{
    for (char *at = text; *at; at++) {
        char *speed = at;
        int lanes;
        if ((*at == ' ' || *at == '\t') && scan_number(&speed, 12, &lanes) &&
            scan_word(&speed, "x"))
            return rate_of(lanes, speed);
    }
    return (struct link_rate){0};
}

static int note_switch(struct reader *reader, const struct end *end)
{
    int index = builder_switch(reader->builder, end->guid, end->description);
    if (index < 0 || ARRAY_RESERVE(&reader->switches, &reader->switch_room, index + 1) < 0)
        return -1;
    if (!reader->switches[index].mentioned_at)
        reader->switches[index] = (struct switch_state){reader->lines.number, end->guid, false};
    return index;
}

static struct fabric_port port_of(const struct end *adapter, int leaf, int leaf_port,
                                  struct link_rate rate)
{
    /* Old versions print no port GUID; adapters of that time count up from their own. */
    return (struct fabric_port){
        .guid = adapter->port_guid ? adapter->port_guid : adapter->guid + adapter->port,
        .number = adapter->port,
        .leaf = leaf,
        .leaf_port = leaf_port,
        .rate = rate,
    };
}

static int add_switch_cable(struct reader *reader, const struct end *near, const struct end *far,
                            struct link_rate rate)
{
    int from = reader->record_switch, to = far->kind == 'S' ? note_switch(reader, far) : 0;
    if (from < 0 || to < 0)
        return -1;
    if (far->kind == 'S')
        builder_link(reader->builder,
                     (struct fabric_link){{from, to}, {near->port, far->port}, .rate = rate});
    if (far->kind != 'H')
        return 0;
    struct fabric_port port = port_of(far, from, near->port, rate);
    if (table_find_number(&reader->sighted, port.guid) >= 0)
        return 0;
    size_t index = reader->listed_port_count;
    if (ARRAY_RESERVE(&reader->listed_ports, &reader->listed_port_room, index + 1) < 0)
        return -1;
    reader->listed_ports[reader->listed_port_count++] =
        (struct listed_port){port, far->description, reader->lines.number, false};
    return table_add_number(&reader->sighted, port.guid, (int)index);
}

static int add_adapter_cable(struct reader *reader, const struct end *near, const struct end *far,
                             struct link_rate rate)
{
    int leaf = far->kind == 'S' ? note_switch(reader, far) : -1;
    if (far->kind == 'S' && leaf < 0)
        return -1;
    struct fabric_port port = port_of(near, leaf, far->port, rate);
    int index = table_find_number(&reader->sighted, port.guid);
    if (index >= 0) {
        struct listed_port *seen = &reader->listed_ports[index];
        seen->confirmed = true;
        if (seen->port.leaf != leaf || seen->port.leaf_port != far->port)
            builder_warn(
                reader->builder,
                "%s:%d: line %d puts \"%s\" on another switch port; this line was believed",
                reader->name, reader->lines.number, seen->line, near->description);
        if (seen->port.rate.mbit && (!rate.mbit || seen->port.rate.mbit < rate.mbit))
            port.rate = seen->port.rate;
    }
    builder_adapter(reader->builder, near->description, port);
    reader->uncabled = false;
    return 0;
}

static int refuse(const struct reader *reader, const char *cause)
{
    return error_set(reader->error, "%s:%d: %s; " WAY_OUT, reader->name, reader->lines.number,
                     cause);
}

static int read_cable(struct reader *reader, char *line)
{
    struct end near = reader->record, far = {0};
    if (!scan_port(&line, &near) || !scan_node(&line, &far) || !scan_port(&line, &far) ||
        !scan_description(&line, &far))
        return refuse(reader, "this cable's line is damaged or cut short");
    if (!near.kind)
        return refuse(reader, "this cable follows no Switch or Ca line");
    int result = 0;
    if (near.kind == 'S')
        result = add_switch_cable(reader, &near, &far, find_rate(line));
    else if (near.kind == 'H')
        result = add_adapter_cable(reader, &near, &far, find_rate(line));
    return result < 0 && !builder_failed(reader->builder) ? error_no_memory(reader->error) : 0;
}

/* An adapter without a cable still names a host. */
static void end_record(struct reader *reader)
{
    if (reader->uncabled)
        builder_adapter(reader->builder, reader->record.description, (struct fabric_port){0});
    reader->uncabled = false;
    reader->record = (struct end){0};
}

static int read_record(struct reader *reader, char *line)
{
    struct end *record = &reader->record;
    end_record(reader);
    if (!scan_node(&line, record) || !scan_description(&line, record))
        return refuse(reader, "this node's line is damaged or cut short");
    if (record->kind == 'H') {
        reader->any_adapter_record = reader->uncabled = true;
    } else if (record->kind == 'S') {
        int index = note_switch(reader, record);
        if (index >= 0)
            reader->switches[index].recorded = true;
        reader->record_switch = index;
    }
    return 0;
}

/* Not "[root@host]$", nor a shell's "[1] 4242", nor a time stamp. */
static bool is_cable_line(char *line)
{
    int number;
    if (!scan_word(&line, "[") || !scan_number(&line, 9999, &number))
        return false;
    return !*line || (scan_word(&line, "]") && (!*line || scan_word(&line, "\"") ||
                                                scan_word(&line, "(") || scan_word(&line, "[")));
}

static int read_line(struct reader *reader, char *line)
{
    int ports;
    if (is_cable_line(line))
        return read_cable(reader, line);
    if (scan_word(&line, "vendid="))
        end_record(reader);
    else if ((scan_word(&line, "Switch") || scan_word(&line, "Ca") || scan_word(&line, "Rt") ||
              scan_word(&line, "Hca")) &&
             scan_number(&line, 9999, &ports) && (!*line || strchr(line, '"')))
        return read_record(reader, line);
    return 0;
}

/* Switches come first and list every cable, so a file cut among the adapters has lost nothing. */
static int check_whole(struct reader *reader)
{
    for (size_t i = 0; i < reader->switch_room; i++)
        if (reader->switches[i].mentioned_at && !reader->switches[i].recorded)
            return error_set(reader->error,
                             "%s:%d: switch S-%016" PRIx64 " has no record, so the file is cut "
                             "short; " WAY_OUT,
                             reader->name, reader->switches[i].mentioned_at,
                             reader->switches[i].guid);
    if (!reader->any_adapter_record)
        return refuse(reader, "no Ca record follows the switches, so the file is cut short");
    for (size_t i = 0; i < reader->listed_port_count; i++) {
        const struct listed_port *seen = &reader->listed_ports[i];
        if (seen->confirmed)
            continue;
        builder_warn(reader->builder,
                     "%s:%d: only the switch lists this cable to \"%s\"; the file may be cut short",
                     reader->name, seen->line, seen->description);
        builder_adapter(reader->builder, seen->description, seen->port);
    }
    return 0;
}

struct fabric *read_ibnetdiscover(char *text, const char *name, struct error *error)
{
    struct reader reader = {builder_create(true), name, {text, 0}, .error = error};
    int result = 0;
    for (char *line; result == 0 && (line = lines_next(&reader.lines));)
        result = read_line(&reader, line);
    end_record(&reader);
    if (result == 0 && !builder_failed(reader.builder))
        result = check_whole(&reader);
    free(reader.switches);
    free(reader.listed_ports);
    table_clear(&reader.sighted);
    return reader_finish(reader.builder, result, name, error);
}
