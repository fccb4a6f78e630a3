/* ibnetdiscover -p: a line for each port, so two for each cable.
 *
 *   CA 134  1 0x7cfe9003003b4bde 4x EDR - SW 17 10 0x7cfe9003009ce5b0 ( 'n1 HCA-1' - 'leaf1' )
 *   SW  17 11 0x7cfe9003009ce5b0 4x SDR                               'leaf1'
 */
#include <string.h>

#include "topo/base/text.h"
#include "topo/fabric/rate.h"
#include "topo/read/readers.h"

struct end {
    enum {
        ADAPTER,
        SWITCH,
        ROUTER
    } kind;
    int port;
    uint64_t guid;
    const char *description;
};

struct reader {
    struct builder *builder;
    uint64_t unmatched; /* each cable's two lines cancel out in it */
};

static bool scan_kind(char **at, struct end *end)
{
    static const char *const kinds[] = {[ADAPTER] = "CA", [SWITCH] = "SW", [ROUTER] = "RT"};
    int lid;
    for (end->kind = ADAPTER; end->kind <= ROUTER; end->kind++)
        if (scan_word(at, kinds[end->kind]))
            return scan_number(at, 1 << 24, &lid);
    return false;
}

static bool scan_address(char **at, struct end *end)
{
    return scan_number(at, FABRIC_MAX_PORT_NUMBER, &end->port) && scan_hex(at, &end->guid) &&
           end->guid;
}

static struct link_rate scan_rate(char **at)
{
    struct link_rate rate = {0};
    int lanes;
    if (scan_number(at, 12, &lanes) && scan_word(at, "x"))
        rate = rate_of(lanes, *at + strspn(*at, " \t"));
    *at += strcspn(*at, "-'");
    return rate;
}

/* Cuts out 'near' - 'far', or 'near' alone where `far` is NULL. */
static bool scan_descriptions(char *at, struct end *near, struct end *far)
{
    char *first = strchr(at, '\''), *last = strrchr(at, '\'');
    if (first == last || (far && !strchr(last, ')')))
        return false;
    *last = '\0';
    near->description = first + 1;
    for (char *quote = first; far && (quote = strchr(quote + 1, '\''));) {
        char *next = quote + 1;
        if (scan_word(&next, "-") && scan_word(&next, "'")) {
            *quote = '\0';
            far->description = next;
            return true;
        }
    }
    return !far;
}

static int add_node(struct builder *builder, const struct end *end)
{
    if (end->kind == ADAPTER)
        builder_adapter(builder, end->description, (struct fabric_port){0});
    return end->kind == SWITCH ? builder_switch(builder, end->guid, end->description) : -1;
}

static void add_cable(struct reader *reader, const struct end ends[2], struct link_rate rate)
{
    int switches[] = {add_node(reader->builder, &ends[0]), add_node(reader->builder, &ends[1])};
    if (ends[0].kind == SWITCH && ends[1].kind == SWITCH)
        builder_link(reader->builder, (struct fabric_link){{switches[0], switches[1]},
                                                           {ends[0].port, ends[1].port},
                                                           .rate = rate});
    for (int i = 0; i < 2; i++) {
        if (ends[i].kind == ADAPTER)
            builder_adapter(reader->builder, ends[i].description,
                            (struct fabric_port){.guid = ends[i].guid,
                                                 .number = ends[i].port,
                                                 .leaf = switches[!i],
                                                 .leaf_port = ends[!i].port,
                                                 .rate = rate});
        uint64_t mark = (ends[i].guid * 257 + ends[i].port) * UINT64_C(0x9e3779b97f4a7c15);
        mark ^= mark >> 29;
        reader->unmatched += i ? mark : -mark;
    }
}

/* Returns false for a port's line that cannot be read. Other lines are passed over. */
static bool read_line(struct reader *reader, char *line)
{
    struct end ends[2] = {0};
    if (!scan_kind(&line, &ends[0]))
        return true;
    if (!scan_address(&line, &ends[0]))
        return false;
    struct link_rate rate = scan_rate(&line);
    if (!scan_word(&line, "-")) {
        if (!scan_descriptions(line, &ends[0], NULL))
            return false;
        add_node(reader->builder, &ends[0]);
        return true;
    }
    if (!scan_kind(&line, &ends[1]) || !scan_address(&line, &ends[1]) ||
        !scan_descriptions(line, &ends[0], &ends[1]))
        return false;
    add_cable(reader, ends, rate);
    return true;
}

struct fabric *read_ibnetdiscover_ports(char *text, const char *name, struct error *error)
{
    struct reader reader = {.builder = builder_create(true)};
    struct lines lines = {text, 0};
    int result = 0;
    for (char *line; result == 0 && (line = lines_next(&lines));)
        if (!read_line(&reader, line))
            result = error_set(error,
                               "%s:%d: this port's line is damaged or cut short; save the whole "
                               "output of ibnetdiscover -p again",
                               name, lines.number);
    if (reader.unmatched)
        builder_warn(reader.builder,
                     "%s: some cables are listed from one end only; the file may be cut short",
                     name);
    return reader_finish(reader.builder, result, name, error);
}
