/* The host names of a cloud's instances: NodeName= and InstanceId= of `scontrol show nodes`, or
 * lines of an AWS instance ID and a name, in either order. */
#include "topo/base/array.h"
#include "topo/base/text.h"
#include "topo/read/formats.h"

#define SEPARATORS " \t,;:\""

static bool is_aws_id(const char *word, size_t length)
{
    return length > 2 && !strncmp(word, "i-", 2) &&
           strspn(word + 2, "0123456789abcdef") == length - 2;
}

struct pair {
    char *words[2];
    size_t lengths[2];
    int id;     /* which of them is the instance, or -1 */
    bool whole; /* the line has both, and at most a comment besides */
};

static struct pair split_pair(char *line)
{
    struct pair pair = {.id = -1};
    for (int i = 0; i < 2; i++) {
        pair.words[i] = line += strspn(line, SEPARATORS);
        line += pair.lengths[i] = strcspn(line, SEPARATORS "#\n");
        if (pair.id < 0 && is_aws_id(pair.words[i], pair.lengths[i]))
            pair.id = i;
    }
    pair.whole = pair.lengths[1] > 0 && strchr("#\n", line[strspn(line, SEPARATORS)]);
    return pair;
}

bool format_is_instance_names(char *line)
{
    if (scan_word(&line, "NodeName="))
        return line_holds(line, "InstanceId=");
    struct pair pair = split_pair(line);
    /* A table's row, but not a prompt or a sentence that mentions an instance. */
    bool tabular =
        pair.id >= 0 && strchr(",;\t\"", pair.words[0][pair.lengths[0]]) && pair.lengths[1];
    return scan_word(&line, "InstanceId=") || (pair.id >= 0 && pair.whole) || tabular;
}

static char *value_after(char *line, const char *key)
{
    char *at = strstr(line, key);
    return at && (at == line || at[-1] == ' ' || at[-1] == '\t') ? at + strlen(key) : NULL;
}

static char *end_value(char *value)
{
    value[strcspn(value, " \t")] = '\0';
    return value;
}

/* Returns false if the line names an instance, but not as one of a pair. */
static bool read_pair(struct builder *builder, char *line)
{
    struct pair pair = split_pair(line);
    if (pair.id < 0 || !pair.whole)
        return pair.id < 0;
    pair.words[0][pair.lengths[0]] = pair.words[1][pair.lengths[1]] = '\0';
    builder_alias(builder, pair.words[pair.id], pair.words[!pair.id]);
    return true;
}

struct fabric *read_instance_names(char *text, const char *name, struct error *error)
{
    struct builder *builder = builder_create(false);
    struct lines lines = {text, 0};
    const char *node = NULL;
    int result = 0;
    builder_unique_names(builder);
    for (char *line; result == 0 && (line = lines_next(&lines));) {
        char *host = value_after(line, "NodeName="), *id = value_after(line, "InstanceId=");
        if (*line == '#')
            continue;
        if (!host && !id && !read_pair(builder, line))
            builder_warn(builder,
                         "%s:%d: this line is left out; give an instance's ID, its host's name and "
                         "nothing else",
                         name, lines.number);
        node = host ? end_value(host) : node;
        if (id && (!node || !*node))
            result = error_set(error, "%s:%d: no NodeName= precedes this InstanceId=", name,
                               lines.number);
        else if (id && strcmp(end_value(id), "(null)") != 0)
            builder_alias(builder, id, node);
    }
    return reader_finish(builder, result, name, error);
}
