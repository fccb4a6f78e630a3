#include "launcher/cli/topology/inputs.h"

#include <stdio.h>

#include "launcher/cli/cli.h"
#include "topo/base/array.h"
#include "topo/base/text.h"

static void say_warning(const struct error *warning)
{
    if (warning->text[0])
        say("warning: %s", warning->text);
}

int inputs_read(struct source *inputs, const char *path, struct error *error)
{
    int first_node = inputs->node_count, first_fabric = inputs->fabric_count;
    if (source_read(inputs, path, error) < 0)
        return -1;
    for (int i = first_fabric; i < inputs->fabric_count; i++)
        say_warning(&inputs->fabrics[i]->warning);
    char stem[200] = "";
    if (!cli_is_standard_stream(path))
        text_file_stem(stem, sizeof stem, path);
    for (int i = first_node; i < inputs->node_count; i++) {
        struct node *node = inputs->nodes[i];
        say_warning(&node->warning);
        if (!node->name[0] && inputs->node_count - first_node > 1)
            snprintf(node->name, sizeof node->name, "%s#%d", stem, i - first_node + 1);
        else if (!node->name[0])
            TEXT_COPY(node->name, stem);
    }
    return 0;
}

struct fabric *inputs_nvlink_domains(const struct source *inputs, struct error *error)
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

const struct fabric *inputs_merge(struct source *inputs, struct error *error)
{
    if (inputs->fabric_count == 1 && inputs->node_count == 0)
        return inputs->fabrics[0];
    if (source_add_fabric(inputs, inputs_nvlink_domains(inputs, error), error) < 0 ||
        source_merge_fabrics(inputs, 0, error) < 0)
        return NULL;
    return inputs->fabrics[0];
}
