#include "tests/unit/runtime/coll/expression.h"

#include "topo/base/array.h"

struct operation {
    expression left, right;
    expression reuse; /* the last operation with this one on its left */
};

/* Numbers 1 to `inputs` are contributions, and operations follow. */
struct expressions {
    int ranks, blocks;
    expression inputs;
    expression *input_reuse;
    struct operation *operations;
    size_t count, capacity;
    bool *seen;
    expression *stack;
};

struct expressions *expressions_create(int ranks, int blocks)
{
    struct expressions *all = calloc(1, sizeof *all);
    if (!all)
        abort();
    *all = (struct expressions){.ranks = ranks, .blocks = blocks, .inputs = ranks * blocks};
    all->input_reuse = calloc(all->inputs + 1, sizeof(expression));
    all->seen = calloc(ranks, sizeof(bool));
    all->stack = calloc(ranks + 1, sizeof(expression));
    if (!all->input_reuse || !all->seen || !all->stack)
        abort();
    return all;
}

void expressions_destroy(struct expressions *all)
{
    free(all->input_reuse);
    free(all->operations);
    free(all->seen);
    free(all->stack);
    free(all);
}

expression expression_input(const struct expressions *all, int rank, int block)
{
    return 1 + block * all->ranks + rank;
}

static struct operation *operation_of(const struct expressions *all, expression value)
{
    return value > all->inputs ? &all->operations[value - all->inputs - 1] : NULL;
}

expression expression_combine(struct expressions *all, expression left, expression right)
{
    if (ARRAY_RESERVE(&all->operations, &all->capacity, all->count + 1) < 0)
        abort();
    /* Missing a reuse could only fail a right schedule, never pass a wrong one. */
    expression *reuse =
        left > all->inputs ? &operation_of(all, left)->reuse : &all->input_reuse[left];
    if (*reuse == UNDEFINED || operation_of(all, *reuse)->right != right) {
        all->operations[all->count++] = (struct operation){left, right, UNDEFINED};
        *reuse = all->inputs + all->count;
    }
    return *reuse;
}

bool expression_is_complete(struct expressions *all, expression value, int block)
{
    expression first = expression_input(all, 0, block);
    int depth = 0, found = 0;
    memset(all->seen, 0, all->ranks * sizeof(bool));
    all->stack[depth++] = value;
    while (depth > 0 && depth <= all->ranks) {
        value = all->stack[--depth];
        const struct operation *operation = operation_of(all, value);
        if (operation) {
            all->stack[depth++] = operation->left;
            all->stack[depth++] = operation->right;
            continue;
        }
        if (value < first || value >= first + all->ranks || all->seen[value - first])
            return false;
        all->seen[value - first] = true;
        found++;
    }
    return depth == 0 && found == all->ranks;
}

static bool is_run(const struct expressions *all, expression value, int block, int first, int count)
{
    if (count == 1)
        return value == expression_input(all, first, block);
    int left = 1;
    while (2 * left < count)
        left *= 2;
    const struct operation *operation = operation_of(all, value);
    return operation && is_run(all, operation->left, block, first, left) &&
           is_run(all, operation->right, block, first + left, count - left);
}

bool expression_is_pairwise(const struct expressions *all, expression value, int block)
{
    return is_run(all, value, block, 0, all->ranks);
}
