/* Makes a team of some of another's ranks. */
#include "runtime/core/team.h"
#include "topo/base/digest.h"

struct color_and_key {
    int32_t color, key;
};

struct split {
    ct_group *parent;
    struct bootstrap bootstrap;
    struct error failure; /* of the parent */
    int *ranks;           /* of the parent, that are in this rank's new team, in their new order */
    int size;
};

static int gather_in_parent(void *context, const void *mine, void *all, size_t bytes)
{
    struct split *split = context;
    struct call call = {
        .collective = ALLGATHER, .type = CT_UINT8, .count = bytes, .input = mine, .output = all};
    return team_submit(split->parent, &call, NULL, &split->failure) == CT_OK ? 0 : -1;
}

static struct color_and_key color_and_key_of(const struct split *split, int rank)
{
    struct color_and_key given;
    bootstrap_note(&split->bootstrap, rank, &given, sizeof given);
    return given;
}

static int compare_keys(const void *left, const void *right, void *split)
{
    int a = *(const int *)left, b = *(const int *)right;
    int first = color_and_key_of(split, a).key, second = color_and_key_of(split, b).key;
    return first != second ? (first < second ? -1 : 1) : a - b;
}

static ct_group *assemble(struct split *split, int color, uint64_t *board)
{
    ct_group *parent = split->parent;
    for (int rank = 0; rank < parent->members.size; rank++)
        if (color_and_key_of(split, rank).color == color)
            split->ranks[split->size++] = rank;
    qsort_r(split->ranks, split->size, sizeof *split->ranks, compare_keys, split);
    int *peer_of = calloc(split->size + 1U, sizeof *peer_of);
    for (int rank = 0; peer_of && rank < split->size; rank++)
        peer_of[rank] = parent->members.peer_of[split->ranks[rank]];
    uint64_t origin[] = {parent->members.id, parent->health.finished, color};
    struct team_terms terms = {digest_add(DIGEST_START, origin, sizeof origin) | 1, parent->limits,
                               parent->runner.selection, parent->records, parent->runner.verbose};
    world_retain(parent->world);
    return team_assemble(parent->world, &terms, peer_of, split->size,
                         parent->world->settings.report, board, split->bootstrap.error);
}

/* A rank that gets through this barrier knows that all have their parts, and goes on. One that does
 * not must find out from the others whether any has, or never came so far. */
static int confirm(struct split *split)
{
    ct_group *parent = split->parent;
    uint64_t name = parent->health.finished + 1;
    struct error failure;
    if (team_submit(parent, &(struct call){.collective = BARRIER, .type = CT_UINT8}, NULL,
                    &failure) == CT_OK ||
        sessions_confirm(watch_sessions(parent->watch), name, parent->idle.run,
                         parent->idle.context, split->bootstrap.error) == CT_OK)
        return 0;
    split->failure = failure;
    return -1;
}

static int split_by(struct split *split, struct color_and_key mine, ct_group **team)
{
    struct bootstrap *bootstrap = &split->bootstrap;
    split->ranks = calloc(split->parent->members.size, sizeof *split->ranks);
    if (bootstrap_exchange(bootstrap,
                           split->ranks ? 0 : error_set(bootstrap->error, "is out of memory"),
                           &mine, sizeof mine) < 0)
        return -1;
    uint64_t board = 0;
    ct_group *made = mine.color < 0 ? NULL : assemble(split, mine.color, &board);
    if (bootstrap_exchange(bootstrap, made || mine.color < 0 ? 0 : -1, &board, sizeof board) < 0 ||
        confirm(split) < 0) {
        team_destroy(made);
        return -1;
    }
    if (made) {
        bootstrap_note(bootstrap, split->ranks[team_board_holder(made)], &board, sizeof board);
        team_open(*team = made, board, split->parent->idle);
    }
    return 0;
}

ct_status team_split(ct_group *parent, int color, int key, ct_group **team, struct error *error)
{
    struct split split = {.parent = parent};
    ct_group_config config = {parent->members.rank, parent->members.size, gather_in_parent,
                              .context = &split};
    int result =
        bootstrap_init(&split.bootstrap, &config, parent->world->settings.location.host, error);
    if (result == 0)
        result = split_by(&split, (struct color_and_key){color, key}, team);
    else
        health_fail_here(&parent->health, "is out of memory");
    free(split.bootstrap.room);
    free(split.ranks);
    if (result == 0)
        return CT_OK;
    if (health_status(&parent->health) != CT_OK)
        sessions_abandon(watch_sessions(parent->watch));
    if (split.failure.text[0])
        *error = split.failure;
    else
        error_prepend(error, "cannot make the group: ");
    return split.failure.text[0] ? health_status(&parent->health) : split.bootstrap.status;
}
