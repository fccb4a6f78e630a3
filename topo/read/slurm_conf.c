/* topology.conf, and the output of `scontrol show topology`, which adds a few keys. */
#include <ctype.h>
#include <strings.h>

#include "topo/base/array.h"
#include "topo/read/readers.h"
#include "topo/read/slurm.h"
#include "topo/util/text.h"

enum key {
    SWITCH_NAME,
    BLOCK_NAME,
    BLOCK_SIZES,
    AGGREGATED_BLOCK,
    NODES,
    SWITCHES,
    LEVEL,
    LINK_SPEED,
    BLOCK_INDEX,
    BLOCK_SIZE,
    BLOCK_LEVELS,
    KEY_COUNT,
};

static const char *const key_names[KEY_COUNT] = {
    "SwitchName", "BlockName", "BlockSizes", "AggregatedBlock", "Nodes",       "Switches",
    "Level",      "LinkSpeed", "BlockIndex", "BlockSize",       "BlockLevels",
};

static int scan_key(char **at)
{
    for (int key = 0; key < KEY_COUNT; key++) {
        char *next = *at;
        if (scan_word(&next, key_names[key]) && scan_word(&next, "=")) {
            *at = next;
            return key;
        }
    }
    return -1;
}

/* A value may be quoted, and a list may have blanks after its commas. */
static char *scan_value(char **at)
{
    char *value = *at + strspn(*at, " \t"), *end = value, *probe = value;
    if (scan_key(&probe) >= 0)
        return "";
    if (*value == '"') {
        end = strchrnul(++value, '"');
    } else {
        while (*(end += strcspn(end, " \t")) && end[-1] == ',' &&
               (probe = end, scan_key(&probe) < 0))
            end += strspn(end, " \t");
    }
    *at = *end ? end + 1 : end;
    *end = '\0';
    return value;
}

static int split_pairs(char *line, char *values[KEY_COUNT], struct error *error)
{
    while (*(line += strspn(line, " \t"))) {
        char word[48];
        text_copy(word, MIN(sizeof word, strcspn(line, " \t=") + 1), line);
        int key = scan_key(&line);
        /* Newer releases of scontrol may print more than we know. */
        if (key < 0 && (values[LEVEL] || values[BLOCK_INDEX]) &&
            line[strcspn(line, " \t=")] == '=') {
            line += strcspn(line, " \t");
            continue;
        }
        if (key < 0)
            return error_set(error,
                             "unknown key \"%s\"; after SwitchName= or BlockName= may come "
                             "Nodes=, Switches= and LinkSpeed=",
                             word);
        if (values[key])
            return error_set(error, "%s is given twice", key_names[key]);
        values[key] = scan_value(&line);
    }
    return 0;
}

static int read_block_sizes(struct builder *builder, char *text, struct error *error)
{
    int sizes[FABRIC_MAX_BLOCK_SIZES], count = 0;
    do {
        if (count == FABRIC_MAX_BLOCK_SIZES ||
            !scan_number(&text, HOSTLIST_MAX_HOSTS, &sizes[count]))
            break;
        if (sizes[count++] > 0 && !*text) {
            builder_block_sizes(builder, sizes, count);
            return 0;
        }
    } while (scan_word(&text, ","));
    return error_set(error, "BlockSizes takes up to %d numbers, such as 18,72",
                     FABRIC_MAX_BLOCK_SIZES);
}

static int read_switch(struct slurm_topology *topology, char *values[], struct error *error)
{
    /* scontrol lists all the nodes below an upper switch too. */
    bool upper = values[LEVEL] && strcmp(values[LEVEL], "0") != 0;
    if (upper ? !values[SWITCHES] : !values[NODES] && !values[SWITCHES] && !values[LEVEL])
        return error_set(error, "a switch has %s; is the line cut short?",
                         upper ? "a level, but no Switches=" : "neither Nodes= nor Switches=");
    return slurm_add_switch(topology, values[SWITCH_NAME], upper ? NULL : values[NODES],
                            values[SWITCHES], error);
}

/* Text that is no setting is a banner or a prompt; a setting that we do not know is a mistake. */
static bool looks_like_setting(char *line)
{
    return scan_key(&line) >= 0 || strcasestr(line, " Nodes=") || strcasestr(line, " Switches=");
}

/* The tail of a list that a terminal or a mail program broke across lines. */
static bool looks_wrapped(const char *line)
{
    bool has_digit = false;
    for (; isalnum((unsigned char)*line) || (*line && strchr("-_.,[]", *line)); line++)
        has_digit |= isdigit((unsigned char)*line) || *line == ']';
    return has_digit && !*line;
}

static int read_line(struct slurm_topology *topology, char *line, struct error *error)
{
    char *values[KEY_COUNT] = {0}, *start = line;
    if (scan_word(&start, "Include") && (*start == ' ' || *start == '\t'))
        return error_set(error, "Include is not followed; use the output of "
                                "`scontrol show topology` instead");
    bool follows_list = topology->names > topology->names_before;
    topology->names_before = topology->names;
    if (follows_list && looks_wrapped(line))
        return error_set(error, "this looks like the rest of the list above; join the two lines");
    if (!looks_like_setting(line))
        return 0;
    if (split_pairs(line, values, error) < 0)
        return -1;
    if (values[SWITCH_NAME])
        return read_switch(topology, values, error);
    if (values[BLOCK_NAME])
        return slurm_add_block(topology, values[BLOCK_NAME], values[NODES], error);
    if (values[BLOCK_SIZES])
        return read_block_sizes(topology->builder, values[BLOCK_SIZES], error);
    if (values[AGGREGATED_BLOCK] || values[BLOCK_LEVELS])
        return 0;
    return error_set(error, "this line lacks SwitchName= or BlockName=; if it continues the one "
                            "above, end that one with a backslash");
}

/* The next line without its comment, joined to those that a final backslash continues. */
static char *next_statement(struct lines *lines, int *number)
{
    char *statement = lines_next(lines), *end = statement;
    *number = lines->number;
    for (char *line = statement; line; line = lines_next(lines)) {
        size_t length = strcspn(line, "#");
        while (length > 0 && (line[length - 1] == ' ' || line[length - 1] == '\t'))
            length--;
        memmove(end, line, length);
        end += length;
        *end = '\0';
        if (length == 0 || end[-1] != '\\')
            break;
        *--end = '\0';
    }
    return statement;
}

struct fabric *read_slurm_conf(char *text, const char *name, struct error *error)
{
    struct slurm_topology topology = {.builder = builder_create(false)};
    struct lines lines = {text, 0};
    int result = 0;
    for (char *line; result == 0 && (line = next_statement(&lines, &topology.line));)
        if (read_line(&topology, line, error) < 0)
            result = error_prefix(error, "%s:%d: ", name, topology.line);
    return slurm_finish(&topology, result, name, error);
}
