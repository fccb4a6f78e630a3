/* topology.conf, and the output of `scontrol show topology`, which adds a few keys. */
#include <ctype.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "topo/base/array.h"
#include "topo/base/file.h"
#include "topo/base/text.h"
#include "topo/read/formats.h"
#include "topo/read/slurm.h"

#define MAX_INCLUDES 4096
#define MAX_INCLUDE_DEPTH 16

enum key {
    SWITCH_NAME,
    BLOCK_NAME,
    RING_NAME,
    TORUS_NAME,
    BLOCK_SIZES,
    AGGREGATED_BLOCK,
    NODES,
    SWITCHES,
    LEVEL,
    LINK_SPEED,
    BLOCK_INDEX,
    BLOCK_SIZE,
    BLOCK_LEVELS,
    RING_SIZE,
    DIMS,
    PLACEMENT_DIMS,
    KEY_COUNT,
};

static const char *const key_names[KEY_COUNT] = {
    "SwitchName",  "BlockName", "RingName", "TorusName",     "BlockSizes", "AggregatedBlock",
    "Nodes",       "Switches",  "Level",    "LinkSpeed",     "BlockIndex", "BlockSize",
    "BlockLevels", "RingSize",  "Dims",     "PlacementDims",
};

struct reader {
    struct slurm_topology topology;
    const char *name;
    struct hostlist included; /* paths, which messages refer to until the end */
    size_t included_bytes;
    int depth;
    long names_above;   /* as topology.names, before the last line */
    bool in_other_text; /* such as the output of scontrol show partition */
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
        if (key < 0 &&
            (values[LEVEL] || values[BLOCK_INDEX] || values[RING_SIZE] || values[TORUS_NAME]) &&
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

/* 0 if it is absent. */
static int read_size(char *text, int *size, struct error *error)
{
    *size = 0;
    if (text && (!scan_number(&text, HOSTLIST_MAX_HOSTS, size) || *text))
        return error_set(error, "BlockSize takes a number of nodes");
    return 0;
}

/* scontrol sorts the nodes of a torus by name, so their cells stay unknown. */
static int read_torus(struct slurm_topology *topology, char *values[], struct error *error)
{
    int dims[TORUS_DIMS] = {0};
    char *text = values[DIMS];
    for (int i = 0; text && i < TORUS_DIMS && scan_number(&text, HOSTLIST_MAX_HOSTS, &dims[i]); i++)
        scan_word(&text, "x");
    return slurm_add_torus(topology, values[TORUS_NAME], dims, values[NODES], error) < 0 ? -1 : 0;
}

static int read_setting(struct slurm_topology *topology, char *line, struct error *error)
{
    char *values[KEY_COUNT] = {0};
    int size;
    if (split_pairs(line, values, error) < 0 || read_size(values[BLOCK_SIZE], &size, error) < 0)
        return -1;
    if (values[SWITCH_NAME])
        return read_switch(topology, values, error);
    if (values[BLOCK_NAME]) {
        topology->stated_block_size = MAX(topology->stated_block_size, size);
        return slurm_add_block(topology, values[BLOCK_NAME], values[NODES], error) < 0 ? -1 : 0;
    }
    if (values[AGGREGATED_BLOCK])
        return slurm_add_aggregate(topology, values[AGGREGATED_BLOCK], size, error);
    if (values[BLOCK_SIZES])
        return read_block_sizes(topology->builder, values[BLOCK_SIZES], error);
    if (values[RING_NAME])
        return slurm_add_ring(topology, values[RING_NAME], values[NODES], error);
    if (values[BLOCK_LEVELS] || values[PLACEMENT_DIMS])
        return 0;
    if (values[TORUS_NAME])
        return read_torus(topology, values, error);
    return error_set(
        error, "this line lacks SwitchName=, BlockName= or RingName=; if it continues the one "
               "above, end that one with a backslash");
}

static int read_line(struct reader *reader, char *line, struct error *error)
{
    bool follows_list = reader->topology.names > reader->names_above;
    reader->names_above = reader->topology.names;
    char *start = line;
    if (scan_word(&start, "PartitionName=") || scan_word(&start, "NodeName=") ||
        scan_word(&start, "JobId="))
        reader->in_other_text = true;
    else if (format_is_slurm_conf(line))
        reader->in_other_text = false;
    if (follows_list && looks_wrapped(line))
        return error_set(error, "this looks like the rest of the list above; join the two lines");
    if (reader->in_other_text || !looks_like_setting(line))
        return 0;
    return read_setting(&reader->topology, line, error);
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

static void path_beside(char path[PATH_MAX], const char *neighbour, const char *file)
{
    const char *slash = strrchr(neighbour, '/');
    if (*file == '/' || !slash)
        snprintf(path, PATH_MAX, "%s%s", strcmp(file, "-") ? "" : "./", file);
    else
        snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - neighbour), neighbour, file);
}

/* The text of an included file, whose path becomes the last of `included`. NULL on failure. */
static char *load_include(struct reader *reader, const char *file, struct error *error)
{
    char path[PATH_MAX];
    struct stat status;
    size_t length;
    /* Slurm looks beside slurm.conf, where the first file is. */
    path_beside(path, reader->name, file);
    if (access(path, F_OK) < 0)
        path_beside(path, reader->topology.at.file, file);
    if (reader->depth == MAX_INCLUDE_DEPTH || reader->included.count == MAX_INCLUDES) {
        error_format(error, "past the limit of %d files, %d deep; does %s include itself?",
                     MAX_INCLUDES, MAX_INCLUDE_DEPTH, path);
        return NULL;
    }
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_format(error, "%s is not a regular file", path);
        return NULL;
    }
    char *text =
        hostlist_add(&reader->included, path, error) < 0
            ? NULL
            : file_read_text(path, READ_MAX_FILE_SIZE - reader->included_bytes, &length, error);
    if (text) {
        reader->included_bytes += length;
        text_clean(text);
    }
    return text;
}

// NOLINTNEXTLINE(misc-no-recursion): load_include() bounds the depth
static int read_text(struct reader *reader, char *text, const char *file, struct error *error)
{
    struct slurm_place *at = &reader->topology.at;
    struct lines lines = {text, 0};
    for (char *line; (line = next_statement(&lines, &at->line));) {
        at->file = file;
        char *path = format_included_path(line), *included = NULL;
        if (path && !(included = load_include(reader, path, error)))
            return error_prefix(error, "%s:%d: Include: ", file, at->line);
        if (!path && read_line(reader, line, error) < 0)
            return error_prefix(error, "%s:%d: ", file, at->line);
        if (!included)
            continue;
        reader->depth++;
        int result =
            read_text(reader, included, reader->included.names[reader->included.count - 1], error);
        reader->depth--;
        free(included);
        if (result < 0)
            return -1;
    }
    return 0;
}

struct fabric *read_slurm_conf(char *text, const char *name, struct error *error)
{
    struct reader reader = {{.builder = builder_create(false)}, .name = name};
    struct fabric *fabric =
        slurm_finish(&reader.topology, read_text(&reader, text, name, error), name, error);
    if (!fabric && error && strncmp(error->text, name, strlen(name)) != 0)
        error_prepend(error, "%s: in ", name);
    hostlist_clear(&reader.included);
    return fabric;
}
