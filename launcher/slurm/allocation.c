/* The text is a line of JSON for the topology, and then "NAME JSON" for each host. An entry stays
 * text until it is asked for, so that a small step of a large job parses little. */
#include "launcher/slurm/allocation.h"

#include <stdlib.h>
#include <string.h>

#define DUMP_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY)

void allocation_clear(struct allocation *allocation)
{
    json_decref(allocation->topology);
    json_decref(allocation->hosts);
    *allocation = (struct allocation){0};
}

json_t *allocation_host(const struct allocation *allocation, const char *name)
{
    const char *text = json_string_value(json_object_get(allocation->hosts, name));
    if (text)
        json_object_set_new(allocation->hosts, name, json_loads(text, 0, NULL));
    json_t *entry = json_object_get(allocation->hosts, name);
    return json_is_object(entry) ? entry : NULL;
}

void allocation_set_host(struct allocation *allocation, const char *name, json_t *entry)
{
    if (!allocation->hosts)
        allocation->hosts = json_object();
    json_object_set_new(allocation->hosts, name, entry);
}

char *allocation_format(const struct allocation *allocation)
{
    const char *name;
    char *text = NULL;
    size_t length;
    json_t *entry;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return NULL;
    json_dumpf(allocation->topology, out, DUMP_FLAGS);
    json_object_foreach (allocation->hosts, name, entry) {
        fprintf(out, "\n%s %s", name, json_is_string(entry) ? json_string_value(entry) : "");
        if (!json_is_string(entry))
            json_dumpf(entry, out, DUMP_FLAGS);
    }
    if (!(ferror(out) | fclose(out)))
        return text;
    free(text);
    return NULL;
}

void allocation_parse(struct allocation *allocation, char *text)
{
    allocation_clear(allocation);
    allocation->topology = json_loads(strsep(&text, "\n"), JSON_DECODE_ANY, NULL);
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *name = strsep(&line, " ");
        allocation_set_host(allocation, name, json_string_nocheck(line));
    }
}
