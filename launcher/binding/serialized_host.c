#include "launcher/binding/serialized_host.h"

#include <stdio.h>

#include "launcher/spec/shape.h"
#include "topo/base/array.h"
#include "topo/hostlist.h"

int serialized_host_find(const char *serialized, const char *name, struct serialized_host *host)
{
    int *const fields[] = {&host->kind, &host->node_rank, &host->block,
                           &host->pod,  &host->leaf,      &host->position};
    char key[HOST_NAME_SIZE + 2];
    snprintf(key, sizeof key, "\t%s ", name);
    const char *hosts = strstr(serialized, "\t\t");
    char *at = hosts ? strstr(hosts, key) : NULL;
    if (!at)
        return -1;
    at += strlen(key);
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++) {
        const char *start = at;
        long number = strtol(start, &at, 10);
        if (at == start || number < -1 || number > SHAPE_MAX_RANKS)
            return -1;
        *fields[i] = (int)number;
    }
    return *at == '\t' ? 0 : -1;
}
