#include "topo/read/readers.h"

/* Slurm takes such a switch for a leaf, and then finds all of its hosts equally near. */
static void warn_of_shared_leaf(struct fabric *fabric, const char *name)
{
    for (int i = fabric->switch_count - 1; i >= 0; i--)
        if (fabric->switches[i].storage)
            error_format(&fabric->warning,
                         "%s: the hosts of %s are on two leaves; it spans other leaves, so it is "
                         "taken for a storage or management switch, and left out",
                         name, fabric->switches[i].name);
}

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
    else if (!fabric->cabled && !fabric->warning.text[0])
        warn_of_shared_leaf(fabric, name);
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
