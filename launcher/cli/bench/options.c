#include "launcher/cli/bench/options.h"

#include <stdio.h>
#include <strings.h>

#include "runtime/coll/algorithms/algorithm.h"
#include "runtime/coll/select/selection.h"
#include "runtime/reduce/reduce.h"
#include "topo/base/array.h"

#define MOST_BYTES (INT64_C(1) << 40)

static const char *collective_at(int index)
{
    return collective_name(index);
}

static const char *type_at(int index)
{
    return type_name(index);
}

static const char *op_at(int index)
{
    return op_name(index);
}

/* What nccl-tests calls them. */
static const char *own_spelling(const char *word)
{
    static const char *const aliases[][2] = {
        {"all_reduce", "allreduce"}, {"all_gather", "allgather"}, {"half", "float16"},
        {"float", "float32"},        {"double", "float64"},       {"prod", "product"},
        {"avg", "average"},          {"mulsum", "scaled_sum"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(aliases); i++)
        if (!strcasecmp(word, aliases[i][0]))
            return aliases[i][1];
    return word;
}

/* The index of `word` among `count` names, or -1 with `error` listing them. */
static int find_name(const char *word, const char *what, const char *(*name_at)(int), int count,
                     struct error *error)
{
    char wanted[64], valid[256] = "";
    snprintf(wanted, sizeof wanted, "%s", word);
    for (char *dash = wanted; (dash = strchr(dash, '-'));)
        *dash = '_';
    for (int i = 0; i < count; i++) {
        if (!strcasecmp(own_spelling(wanted), name_at(i)))
            return i;
        size_t used = strlen(valid);
        snprintf(valid + used, sizeof valid - used, "%s%s", i ? ", " : "", name_at(i));
    }
    return error_set(error, "unknown %s \"%s\"; choose from %s", what, word, valid);
}

static int take_type(const struct flag *flag, char *text, struct error *error)
{
    int index = find_name(text, "type", type_at, TYPE_COUNT, error);
    *(ct_type *)flag->value = index;
    return MIN(index, 0);
}

static int take_op(const struct flag *flag, char *text, struct error *error)
{
    int index = find_name(text, "op", op_at, OP_COUNT, error);
    *(ct_op *)flag->value = index;
    return MIN(index, 0);
}

static int take_operation(struct bench_options *options, char **operands, struct error *error)
{
    if (!operands[0])
        return 0;
    if (operands[1])
        return error_set(error, "unexpected \"%s\": name one operation", operands[1]);
    int index = find_name(operands[0], "operation", collective_at, COLLECTIVE_COUNT, error);
    options->collective = index;
    return MIN(index, 0);
}

static int settle_sizes(struct bench_options *options, struct error *error)
{
    if (options->max_bytes < 0)
        options->max_bytes = MAX(32 << 20, options->min_bytes);
    if (options->min_bytes < 0)
        options->min_bytes = MIN(8, options->max_bytes);
    if (options->min_bytes > options->max_bytes)
        return error_set(error, "--min-bytes is more than --max-bytes");
    if (options->collective == BARRIER)
        options->min_bytes = options->max_bytes = 0;
    if (collective_reduces(options->collective) && !reduce_kernel(options->type, options->op))
        return error_set(error, "%s does not apply to %s", op_name(options->op),
                         type_name(options->type));
    return 0;
}

static int check_algorithm(const struct bench_options *options, struct error *error)
{
    struct selection selection = {0};
    if (options->algorithm && selection_force(&selection, options->algorithm, error) < 0)
        return -1;
    if (selection.forced[0] && !algorithm_find(selection.forced, options->collective))
        return error_set(error, "%s cannot do %s; --algorithm list shows what can",
                         selection.forced, collective_name(options->collective));
    return 0;
}

static int list_algorithms(enum collective collective)
{
    for (size_t i = 0; i < algorithm_count; i++)
        if (algorithm_find(algorithms[i].name, collective) == &algorithms[i])
            puts(algorithms[i].name);
    return EXIT_FINE;
}

int bench_parse_options(struct bench_options *options, struct syntax syntax, int argc, char **argv)
{
    *options = (struct bench_options){
        .type = CT_FLOAT32, .min_bytes = -1, .max_bytes = -1, .factor = 2, .warmups = -1};
    const struct flag flags[] = {
        {"min-bytes", 'b', "SIZE", "first size of the larger buffer; K, M and G work (default 8)",
         AS_NUMBER(&options->min_bytes, 0, MOST_BYTES)},
        {"max-bytes", 'e', "SIZE", "last size (default 32M)",
         AS_NUMBER(&options->max_bytes, 0, MOST_BYTES)},
        {"factor", 'f', "N", "from one size to the next (default 2)",
         AS_NUMBER(&options->factor, 2, 1 << 20)},
        {"type", 'd', "TYPE", "int8 to uint64, float16, bfloat16, float32 (default), float64",
         TAKEN_BY(take_type, &options->type)},
        {"op", 'o', "OP", "sum (default), scaled_sum, product, min, max, average, and, or, xor",
         TAKEN_BY(take_op, &options->op)},
        {"root", 'r', "RANK", "of an operation that has one (default 0)",
         AS_NUMBER(&options->root, 0, INT32_MAX)},
        {"algorithm", 'a', "NAME", "force this algorithm; \"list\" shows those for the operation",
         AS_TEXT(&options->algorithm)},
        {"json", 0, NULL, "print JSON", AS_SWITCH(&options->json)},
        {0},
    };
    syntax.flags[0] = flags;
    char **operands;
    struct error error;
    int status = flags_parse(&syntax, argc, argv, &operands);
    if (status != GO_ON)
        return status;
    options->describes_calls = operands[0] || options->min_bytes >= 0 || options->max_bytes >= 0 ||
                               options->factor != 2 || options->type != CT_FLOAT32 ||
                               options->op != CT_SUM || options->root || options->iterations ||
                               options->warmups >= 0;
    bool lists = options->algorithm && strcmp(options->algorithm, "list") == 0;
    if (take_operation(options, operands, &error) < 0 || settle_sizes(options, &error) < 0 ||
        (!lists && check_algorithm(options, &error) < 0))
        return cli_usage_error(syntax.command, "%s", error.text);
    return lists ? list_algorithms(options->collective) : GO_ON;
}
