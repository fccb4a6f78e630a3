#include <getopt.h>
#include <stdio.h>
#include <strings.h>

#include "launcher/cli/bench/bench.h"
#include "launcher/cli/cli.h"
#include "runtime/reduce/reduce.h"
#include "topo/base/array.h"

#define MOST_BYTES (INT64_C(1) << 40)
#define MOST_CALLS 1000000

void bench_print_help(void)
{
    fputs("Usage: coll-topo bench [OPERATION] [OPTION...]\n"
          "\n"
          "Times an operation over a range of sizes, and checks its results. Start it on every\n"
          "rank, with srun --coll-topo or coll-topo run. OPERATION is allreduce (the default),\n"
          "reduce, broadcast, barrier, reduce_scatter, reduce_scatterv, allgather, gather,\n"
          "scatter, alltoall, alltoallv or sendrecv.\n"
          "\n"
          "  -b, --min-bytes SIZE  first size of the larger buffer; K, M and G work (default 8)\n"
          "  -e, --max-bytes SIZE  last size (default 32M)\n"
          "  -f, --factor N        from one size to the next (default 2)\n"
          "  -d, --type TYPE       int8 to uint64, float16, bfloat16, float32 (default), float64\n"
          "  -o, --op OP           sum (default), scaled_sum, product, min, max, average, and,\n"
          "                        or, xor\n"
          "  -r, --root RANK       (default 0)\n"
          "  -n, --iterations N    timed calls per size (default: 3 to 200, as fit in 0.1 s)\n"
          "  -w, --warmups N       untimed calls before them (default: 1 to 20)\n"
          "  -a, --algorithm NAME  force this algorithm; \"list\" shows those for the operation\n"
          "      --json            print JSON\n"
          "      --tune FILE       measure latency and bandwidth, for COLL_TOPO_TUNING\n"
          "      --sweep           load every NIC and uplink, and name the weak ones\n"
          "      --simulate        predict times on any fabric; see --simulate --help\n"
          "\n"
          "Exits with 1 if a result is wrong, or a link is weak.\n"
          "\n"
          "Examples:\n"
          "  coll-topo run -n 4 -- coll-topo bench allgather -b 4K -e 64M -d bfloat16\n"
          "  srun -N 16 --coll-topo coll-topo bench --sweep\n",
          stdout);
}

/* ---- Names ---- */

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

/* The index of `word` among `count` names, or -1 after saying which there are. */
static int find_name(const char *word, const char *what, const char *(*name_at)(int), int count)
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
    cli_usage_error("bench", "unknown %s \"%s\"; choose from %s", what, word, valid);
    return -1;
}

/* ---- Options ---- */

static int take_number(const char *flag, int64_t least, int64_t most, int64_t *value)
{
    if (cli_parse_number(optarg, least, most, value) == 0)
        return EXIT_FINE;
    return cli_usage_error("bench", "%s takes a whole number from %jd to %jd, not \"%s\"", flag,
                           (intmax_t)least, (intmax_t)most, optarg);
}

enum {
    JSON = 256,
    TUNE,
    SWEEP
};

static int take_option(struct bench_options *options, int option, char **argv)
{
    int index = 0;
    switch (option) {
    case 'b':
        return take_number("--min-bytes", 0, MOST_BYTES, &options->min_bytes);
    case 'e':
        return take_number("--max-bytes", 0, MOST_BYTES, &options->max_bytes);
    case 'f':
        return take_number("--factor", 2, 1 << 20, &options->factor);
    case 'r':
        return take_number("--root", 0, INT32_MAX, &options->root);
    case 'n':
        return take_number("--iterations", 1, MOST_CALLS, &options->iterations);
    case 'w':
        return take_number("--warmups", 0, MOST_CALLS, &options->warmups);
    case 'd':
        options->type = index = find_name(optarg, "type", type_at, TYPE_COUNT);
        break;
    case 'o':
        options->op = index = find_name(optarg, "op", op_at, OP_COUNT);
        break;
    case 'a':
        options->algorithm = optarg;
        break;
    case 'h':
        options->help = true;
        break;
    case JSON:
        options->json = true;
        break;
    case TUNE:
        options->tuning_file = optarg;
        break;
    case SWEEP:
        options->sweep = true;
        break;
    default:
        return cli_option_error(option, argv);
    }
    return index < 0 ? EXIT_USAGE : EXIT_FINE;
}

static int settle(struct bench_options *options)
{
    if (options->max_bytes < 0)
        options->max_bytes = MAX(32 << 20, options->min_bytes);
    if (options->min_bytes < 0)
        options->min_bytes = MIN(8, options->max_bytes);
    if (options->min_bytes > options->max_bytes)
        return cli_usage_error("bench", "--min-bytes is more than --max-bytes");
    if (options->collective == BARRIER)
        options->min_bytes = options->max_bytes = 0;
    if (collective_reduces(options->collective) && !reduce_kernel(options->type, options->op))
        return cli_usage_error("bench", "%s does not apply to %s", op_name(options->op),
                               type_name(options->type));
    if (options->sweep && options->tuning_file)
        return cli_usage_error("bench", "--sweep and --tune cannot be combined");
    return EXIT_FINE;
}

int bench_parse_options(struct bench_options *options, int argc, char **argv)
{
    static const struct option known[] = {
        {"min-bytes", required_argument, NULL, 'b'},
        {"max-bytes", required_argument, NULL, 'e'},
        {"factor", required_argument, NULL, 'f'},
        {"type", required_argument, NULL, 'd'},
        {"op", required_argument, NULL, 'o'},
        {"root", required_argument, NULL, 'r'},
        {"iterations", required_argument, NULL, 'n'},
        {"warmups", required_argument, NULL, 'w'},
        {"algorithm", required_argument, NULL, 'a'},
        {"json", no_argument, NULL, JSON},
        {"tune", required_argument, NULL, TUNE},
        {"sweep", no_argument, NULL, SWEEP},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    *options = (struct bench_options){
        .type = CT_FLOAT32, .min_bytes = -1, .max_bytes = -1, .factor = 2, .warmups = -1};
    for (int option; (option = getopt_long(argc, argv, ":b:e:f:d:o:r:n:w:a:h", known, NULL)) >= 0;)
        if (take_option(options, option, argv) != EXIT_FINE)
            return EXIT_USAGE;
    if (argc - optind > 1)
        return cli_usage_error("bench", "unexpected \"%s\": name one operation", argv[optind + 1]);
    if (optind < argc) {
        int index = find_name(argv[optind], "operation", collective_at, COLLECTIVE_COUNT);
        if (index < 0)
            return EXIT_USAGE;
        options->collective = index;
    }
    return settle(options);
}
