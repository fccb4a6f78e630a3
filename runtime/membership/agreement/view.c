#include "runtime/membership/agreement/view.h"

#include "topo/base/array.h"

int view_init(struct view *view, int size)
{
    *view = (struct view){.out = calloc(size, 1)};
    return view->out ? 0 : -1;
}

void view_release(struct view *view)
{
    id_table_free_all(&view->others);
    free(view->facts);
    free(view->out);
}

/* Digests are summed, so every bit of a fact must reach every bit of its own. */
static uint64_t mix(uint64_t value)
{
    for (int turn = 0; turn < 2; turn++)
        value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ value >> 32;
}

static uint64_t digest_of(const struct fact *fact)
{
    uint64_t what = (uint64_t)(fact->kind + 1) << 32 | (uint32_t)fact->rails << 16 | fact->round;
    return mix(mix(what) + ((uint64_t)(uint32_t)fact->rank << 32 | (uint32_t)fact->other));
}

int view_add(struct view *view, struct fact fact)
{
    bool evicts = fact_evicts(&fact);
    if (evicts)
        fact = (struct fact){.kind = fact.kind, .rank = fact.rank};
    uint64_t digest = digest_of(&fact);
    if (evicts ? view->out[fact.rank] >> fact.kind & 1
               : id_table_find(&view->others, digest, fact.rank) != NULL)
        return 0;
    if (ARRAY_RESERVE(&view->facts, &view->capacity, view->count + 1) < 0 ||
        (!evicts && id_table_add_new(&view->others, digest, fact.rank) < 0))
        return -1;
    view->out[fact.rank] |= evicts << fact.kind;
    view->facts[view->count++] = fact;
    view->digest += digest;
    return 1;
}
