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

/* Finds the two words of a line, the instance first. */
static bool split_pair(char *line, char *words[2], size_t lengths[2])
{
    for (int i = 0; i < 2; i++) {
        words[i] = line += strspn(line, SEPARATORS);
        line += lengths[i] = strcspn(line, SEPARATORS "\n");
    }
    if (!strchr("\n", line[strspn(line, SEPARATORS)]) || lengths[1] == 0 || words[0][0] == '#')
        return false;
    if (is_aws_id(words[0], lengths[0]))
        return true;
    char *host = words[0];
    size_t host_length = lengths[0];
    words[0] = words[1];
    lengths[0] = lengths[1];
    words[1] = host;
    lengths[1] = host_length;
    return is_aws_id(words[0], lengths[0]);
}

bool format_is_instance_names(char *line)
{
    char *words[2];
    size_t lengths[2];
    if (scan_word(&line, "NodeName="))
        return line_holds(line, "InstanceId=");
    return scan_word(&line, "InstanceId=") || split_pair(line, words, lengths);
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

struct fabric *read_instance_names(char *text, const char *name, struct error *error)
{
    struct builder *builder = builder_create(false);
    struct lines lines = {text, 0};
    const char *node = NULL;
    int result = 0;
    builder_unique_names(builder);
    for (char *line; result == 0 && (line = lines_next(&lines));) {
        char *words[2], *host = value_after(line, "NodeName="),
                        *id = value_after(line, "InstanceId=");
        size_t lengths[2];
        if (*line == '#')
            continue;
        if (!host && !id && split_pair(line, words, lengths)) {
            words[0][lengths[0]] = words[1][lengths[1]] = '\0';
            builder_alias(builder, words[0], words[1]);
        }
        node = host ? end_value(host) : node;
        if (id && (!node || !*node))
            result = error_set(error, "%s:%d: no NodeName= precedes this InstanceId=", name,
                               lines.number);
        else if (id && strcmp(end_value(id), "(null)") != 0)
            builder_alias(builder, id, node);
    }
    return reader_finish(builder, result, name, error);
}
