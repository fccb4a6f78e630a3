#include "launcher/spec/node_facts.h"

#include <limits.h>

#include "topo/base/file.h"
#include "topo/node/node.h"

#define MAX_BYTES (4 << 20)

static int check(const json_t *facts, struct error *error)
{
    if (!json_is_boolean(json_object_get(facts, FACT_PLUGIN)) ||
        !json_is_boolean(json_object_get(facts, FACT_ADAPTER)))
        return error_set(error, "\"" FACT_PLUGIN "\" and \"" FACT_ADAPTER "\" must be true or "
                                "false; write the file with coll-topo discover --node");
    struct node *node = node_from_json(facts, error);
    int result = node ? 0 : -1;
    node_destroy(node);
    return result;
}

json_t *node_facts_read(const char *folder, const char *host, struct error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.json", folder, host);
    json_t *facts = file_read_json(path, MAX_BYTES, error);
    if (!facts || check(facts, error) == 0)
        return facts;
    error_prepend(error, "%s: ", path);
    json_decref(facts);
    return NULL;
}
