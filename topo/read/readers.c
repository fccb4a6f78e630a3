#include "topo/read/readers.h"

struct fabric *reader_finish(struct builder *builder, int result, const char *name,
                             struct error *error)
{
    if (result < 0) {
        builder_destroy(builder);
        return NULL;
    }
    struct fabric *fabric = builder_finish(builder, error);
    if (!fabric)
        error_prepend(error, "%s: ", name);
    return fabric;
}

struct node *reader_finish_node(struct draft *draft, int result, const char *name,
                                struct error *error)
{
    if (result == 0)
        return draft_finish(draft, name, error);
    draft_destroy(draft);
    return NULL;
}
