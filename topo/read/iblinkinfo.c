/* iblinkinfo: a heading for each node, then a line for each port. With --line there are no
 * headings, and each line has both ends' GUIDs.
 *
 *   Switch: 0x1c34da0300728866 leaf1:
 *         16    1[  ] ==( 4X  53.125 Gbps Active/  LinkUp)==>   837    1[  ] "n1 mlx5_0" ( )
 *   CA: n1 mlx5_0:
 *         0x1c34da0300608820  837    1[  ] ==( 4X ... )==>    16    1[  ] "leaf1" ( )
 */
#include "topo/base/array.h"
#include "topo/base/table.h"
#include "topo/base/text.h"
#include "topo/fabric/description.h"
#include "topo/fabric/rate.h"
#include "topo/read/readers.h"

#define WAY_OUT "save the whole output of iblinkinfo --line again"
#define AMBIGUOUS INT32_MAX

enum kind {
    UNKNOWN,
    ADAPTER,
    SWITCH,
    ROUTER
};

struct end {
    uint64_t guid; /* the port's; 0 where it is not given */
    int lid, port; /* a port of 0 is the far end of no cable */
    const char *description;
};

struct row {
    enum kind kind;
    struct end near, far;
    struct link_rate rate;
    int line;
    char *key; /* of a switch's first row, which owns it */
};

struct reader {
    struct builder *builder;
    const char *name;
    struct row heading;
    struct row *rows;
    size_t count, room;
    struct table first_rows; /* by GUID */
    struct table by_key;     /* the first rows of switches, since far ends may lack a GUID */
    struct table adapters;   /* by the switch and port that they have said they are on */
    long unmatched;          /* the two lines of a cable between switches cancel out in it */
    bool any_adapter, any_switch;
    struct error *error;
};

static int refuse(const struct reader *reader, int line, const char *cause)
{
    return error_set(reader->error, "%s:%d: %s; " WAY_OUT, reader->name, line, cause);
}

static bool scan_guid(char **at, uint64_t *guid)
{
    char *probe = *at;
    return scan_word(&probe, "0x") && scan_hex(at, guid);
}

/* "837    1[  ]", where the brackets may hold a chassis's own number for the port. */
static bool scan_address(char **at, struct end *end)
{
    int outer;
    if (!scan_number(at, 1 << 24, &end->lid) ||
        !scan_number(at, FABRIC_MAX_PORT_NUMBER, &end->port) || !scan_word(at, "["))
        return false;
    scan_number(at, 1 << 20, &outer);
    return scan_word(at, "]");
}

/* The description may itself hold quotes, so it runs to the last. */
static bool scan_description(char **at, struct end *end)
{
    char *last = strrchr(*at, '"');
    if (!scan_word(at, "\"") || last < *at)
        return false;
    *last = '\0';
    end->description = *at + strspn(*at, " ");
    *at = last + 1;
    return true;
}

/* "4X  53.125 Gbps", which is the signalling rate of a lane. */
static struct link_rate read_rate(char *text)
{
    static const struct {
        int gbit;
        const char *name;
    } speeds[] = {{2, "SDR"},  {5, "DDR"},  {10, "QDR"},  {14, "FDR"},
                  {25, "EDR"}, {53, "HDR"}, {106, "NDR"}, {212, "XDR"}};
    int lanes, gbit;
    if (scan_number(&text, 12, &lanes) && scan_word(&text, "X") && scan_number(&text, 9999, &gbit))
        for (size_t i = 0; i < ARRAY_LENGTH(speeds); i++)
            if (speeds[i].gbit == gbit)
                return rate_of(lanes, strstr(text, "FDR10") ? "FDR10" : speeds[i].name);
    return (struct link_rate){0};
}

static bool read_port(char *near, char *state, struct row *row)
{
    char *far = strstr(state, "==>");
    if (!far)
        return false;
    *state = *far = '\0';
    far += strlen("==>");
    if (scan_guid(&near, &row->near.guid) && scan_description(&near, &row->near))
        row->kind = UNKNOWN;
    if (!scan_address(&near, &row->near) || !row->near.description ||
        (!row->near.guid && row->kind != ROUTER))
        return false;
    row->rate = read_rate(state + strlen("==("));
    if (scan_word(&far, "[") || scan_word(&far, "\"Port not available"))
        return strchr(far, '"') != NULL;
    scan_guid(&far, &row->far.guid);
    return scan_address(&far, &row->far) && scan_description(&far, &row->far);
}

static void read_heading(char *line, struct row *heading)
{
    struct row row = {0};
    size_t length = strlen(line);
    if (length == 0 || line[length - 1] != ':')
        return;
    line[length - 1] = '\0';
    row.kind = scan_word(&line, "CA:") ? ADAPTER : scan_word(&line, "Router:") ? ROUTER : UNKNOWN;
    if (!row.kind && scan_word(&line, "Switch")) {
        scan_word(&line, ":");
        row.kind = scan_guid(&line, &row.near.guid) ? SWITCH : UNKNOWN;
    }
    row.near.description = line + strspn(line, " \t");
    if (row.kind)
        *heading = row;
}

static bool starts_like_port(char *line)
{
    struct end end;
    if (scan_guid(&line, &end.guid) && (!*line || scan_word(&line, "\"")))
        return true;
    return scan_address(&line, &end);
}

static int read_rows(struct reader *reader, char *text)
{
    struct lines lines = {text, 0};
    for (char *line; (line = lines_next(&lines));) {
        char *state = strstr(line, "==(");
        if (!state && starts_like_port(line))
            return refuse(reader, lines.number, "this port's line is cut short or wrapped");
        if (!state) {
            read_heading(line, &reader->heading);
            continue;
        }
        if (reader->count == (size_t)3 * FABRIC_MAX_CABLES)
            return error_set(reader->error, "%s:%d: past the limit of 4,194,304 cables",
                             reader->name, lines.number);
        if (ARRAY_RESERVE(&reader->rows, &reader->room, reader->count + 1) < 0)
            return error_no_memory(reader->error);
        struct row *row = &reader->rows[reader->count++];
        *row = reader->heading;
        row->line = lines.number;
        if (!read_port(line, state, row))
            return refuse(reader, lines.number,
                          "this port's line is damaged, cut short or under no heading");
    }
    return reader->count ? 0 : refuse(reader, lines.number, "no port's line follows");
}

/* Without headings, a switch shows by having one GUID for several ports. */
static int find_kinds(struct reader *reader)
{
    struct row *rows = reader->rows;
    for (size_t i = 0; i < reader->count; i++) {
        int first = table_find_number(&reader->first_rows, rows[i].near.guid);
        if (first < 0 && table_add_number(&reader->first_rows, rows[i].near.guid, (int)i) < 0)
            return -1;
        if (first >= 0 && !rows[first].kind && rows[first].near.port != rows[i].near.port)
            rows[first].kind = SWITCH;
    }
    for (size_t i = 0; i < reader->count; i++) {
        const struct row *first = &rows[table_find_number(&reader->first_rows, rows[i].near.guid)];
        rows[i].kind = first->kind ? first->kind : ADAPTER;
        reader->any_adapter |= rows[i].kind == ADAPTER;
        reader->any_switch |= rows[i].kind == SWITCH;
    }
    return 0;
}

static void make_key(char key[DESCRIPTION_SIZE], const struct end *end)
{
    int length = sprintf(key, "%d ", end->lid);
    text_copy(key + length, DESCRIPTION_SIZE - length, end->description);
}

static int index_switches(struct reader *reader)
{
    for (int i = 0; i < (int)reader->count; i++) {
        struct row *row = &reader->rows[i];
        char key[DESCRIPTION_SIZE];
        if (row->kind == ADAPTER || table_find_number(&reader->first_rows, row->near.guid) != i)
            continue;
        make_key(key, &row->near);
        bool taken = table_find_name(&reader->by_key, key) >= 0;
        if (!(row->key = strdup(key)) ||
            table_add_name(&reader->by_key, row->key, taken ? AMBIGUOUS : i) < 0)
            return -1;
    }
    return 0;
}

/* The far end's first row, -1 if there is none to be found, or AMBIGUOUS. */
static int find_far_row(const struct reader *reader, const struct row *row)
{
    char key[DESCRIPTION_SIZE];
    make_key(key, &row->far);
    return row->far.guid ? table_find_number(&reader->first_rows, row->far.guid)
                         : table_find_name(&reader->by_key, key);
}

static int add_switch(struct reader *reader, const struct end *end)
{
    return builder_switch(reader->builder, end->guid, end->description);
}

static int add_adapter(struct reader *reader, const struct end *adapter, int leaf, int leaf_port,
                       struct link_rate rate)
{
    builder_adapter(reader->builder, adapter->description,
                    (struct fabric_port){.guid = adapter->guid,
                                         .number = adapter->port,
                                         .leaf = leaf,
                                         .leaf_port = leaf_port,
                                         .rate = rate});
    if (leaf >= 0 && table_add_number(&reader->adapters, (uint64_t)leaf << 8 | leaf_port, 0) < 0)
        return error_no_memory(reader->error);
    return 0;
}

/* Adapters have one or two ports, and only managed switches call themselves MF0. */
static bool looks_like_switch(const struct end *end)
{
    return end->port > 2 || !strncmp(end->description, "MF0;", 4);
}

static int add_cable(struct reader *reader, const struct row *row)
{
    int index = find_far_row(reader, row);
    if (index == AMBIGUOUS)
        return refuse(reader, row->line, "several switches have the far end's LID and description");
    const struct row *far = index < 0 ? NULL : &reader->rows[index];
    if (far && far->kind == ROUTER)
        return 0;
    if (!far && reader->any_switch && (row->kind == ADAPTER || looks_like_switch(&row->far)))
        return refuse(
            reader, row->line,
            "the switch at the far end has no lines of its own, so the file is cut short");
    if (row->kind == ADAPTER && !far) { /* --cas-only */
        char key[DESCRIPTION_SIZE];
        snprintf(key, sizeof key, "%.100s (LID %d)", row->far.description, row->far.lid);
        int leaf = builder_switch(reader->builder, row->far.guid,
                                  row->far.guid ? row->far.description : key);
        return add_adapter(reader, &row->near, leaf, row->far.port, row->rate);
    }
    if (row->kind == ADAPTER)
        return add_adapter(reader, &row->near,
                           far->kind == SWITCH ? add_switch(reader, &far->near) : -1, row->far.port,
                           row->rate);
    int near = add_switch(reader, &row->near);
    if (far && far->kind == SWITCH) {
        reader->unmatched += near - add_switch(reader, &far->near);
        builder_link(reader->builder, (struct fabric_link){{near, add_switch(reader, &far->near)},
                                                           {row->near.port, row->far.port},
                                                           .rate = row->rate});
        return 0;
    }
    if (table_find_number(&reader->adapters, (uint64_t)near << 8 | row->near.port) >= 0)
        return 0;
    if (reader->any_adapter)
        builder_warn(reader->builder,
                     "%s:%d: only the switch lists this cable to \"%s\"; the file may be cut short",
                     reader->name, row->line, row->far.description);
    return add_adapter(reader, &row->far, near, row->near.port, row->rate);
}

/* Adapters go first, since only their own lines always give their GUIDs. */
static int add_cables(struct reader *reader)
{
    if (find_kinds(reader) < 0 || index_switches(reader) < 0)
        return error_no_memory(reader->error);
    if (!reader->any_switch)
        builder_warn(reader->builder,
                     "%s: no switch has lines of its own, so their uplinks are unknown; the file "
                     "may be cut short",
                     reader->name);
    for (size_t i = 0; i < reader->count; i++)
        if (reader->rows[i].kind == SWITCH)
            add_switch(reader, &reader->rows[i].near);
    for (enum kind kind = ADAPTER; kind <= SWITCH; kind++)
        for (size_t i = 0; i < reader->count && !builder_failed(reader->builder); i++)
            if (reader->rows[i].kind == kind && reader->rows[i].far.port &&
                add_cable(reader, &reader->rows[i]) < 0)
                return -1;
    if (reader->unmatched)
        builder_warn(reader->builder,
                     "%s: some cables are listed from one end only; the file may be cut short",
                     reader->name);
    return 0;
}

struct fabric *read_iblinkinfo(char *text, const char *name, struct error *error)
{
    struct reader reader = {builder_create(true), name, .error = error};
    int result = read_rows(&reader, text) < 0 ? -1 : add_cables(&reader);
    for (size_t i = 0; i < reader.count; i++)
        free(reader.rows[i].key);
    free(reader.rows);
    table_clear(&reader.first_rows);
    table_clear(&reader.by_key);
    table_clear(&reader.adapters);
    return reader_finish(reader.builder, result, name, error);
}
