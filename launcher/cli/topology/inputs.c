#include "launcher/cli/topology/inputs.h"

#include "launcher/cli/cli.h"
#include "topo/base/array.h"
#include "topo/util/text.h"

int inputs_add(struct inputs *inputs, struct source *source, struct error *error)
{
    if (ARRAY_RESERVE(&inputs->nodes, &inputs->node_room, inputs->node_count + 1) < 0 ||
        ARRAY_RESERVE(&inputs->fabrics, &inputs->fabric_room, inputs->fabric_count + 1) < 0) {
        source_clear(source);
        return error_no_memory(error);
    }
    if (source->node)
        inputs->nodes[inputs->node_count++] = source->node;
    else
        inputs->fabrics[inputs->fabric_count++] = source->fabric;
    return 0;
}

int inputs_read(struct inputs *inputs, const char *path, struct error *error)
{
    struct source source;
    if (source_read(&source, path, error) < 0)
        return -1;
    if (source.fabric && source.fabric->warning.text[0])
        say("warning: %s", source.fabric->warning.text);
    if (source.node && source.node->warning.text[0])
        say("warning: %s", source.node->warning.text);
    if (source.node && !source.node->name[0] && !cli_is_standard_stream(path)) {
        TEXT_COPY(source.node->name, basename(path));
        char *extension = strrchr(source.node->name, '.');
        if (extension && extension > source.node->name)
            *extension = '\0';
    }
    return inputs_add(inputs, &source, error);
}

struct fabric *inputs_nvlink_domains(const struct inputs *inputs, struct error *error)
{
    const char **hosts = calloc(2 * inputs->node_count + 1, sizeof *hosts);
    if (!hosts) {
        error_format(error, "out of memory");
        return NULL;
    }
    const char **domains = hosts + inputs->node_count;
    int count = 0;
    for (int i = 0; i < inputs->node_count; i++) {
        hosts[count] = inputs->nodes[i]->name;
        domains[count] = inputs->nodes[i]->nvlink_domain;
        count += hosts[count][0] && domains[count][0];
    }
    struct fabric *fabric = fabric_of_blocks(hosts, domains, count, error);
    free(hosts);
    return fabric;
}

const struct fabric *inputs_merge(struct inputs *inputs, struct error *error)
{
    if (inputs->fabric_count == 1 && inputs->node_count == 0)
        return inputs->fabrics[0];
    struct source domains = {.fabric = inputs_nvlink_domains(inputs, error)};
    if (!domains.fabric || inputs_add(inputs, &domains, error) < 0)
        return NULL;
    return inputs->merged = fabric_merge((const struct fabric *const *)inputs->fabrics,
                                         inputs->fabric_count, error);
}

void inputs_clear(struct inputs *inputs)
{
    for (int i = 0; i < inputs->node_count; i++)
        node_destroy(inputs->nodes[i]);
    for (int i = 0; i < inputs->fabric_count; i++)
        fabric_destroy(inputs->fabrics[i]);
    fabric_destroy(inputs->merged);
    free(inputs->nodes);
    free(inputs->fabrics);
    *inputs = (struct inputs){0};
}
