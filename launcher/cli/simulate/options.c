#include <stdio.h>
#include <strings.h>

#include "launcher/cli/bench/bench.h"
#include "launcher/cli/cli.h"
#include "launcher/cli/simulate/simulate.h"
#include "launcher/job/words.h"
#include "topo/base/array.h"
#include "topo/base/seat.h"

void simulate_print_help(void)
{
    fputs(
        "Usage: coll-topo bench --simulate [OPERATION] [OPTION...]\n"
        "\n"
        "Predicts an operation's time from the loads that its schedules put on a fabric's links.\n"
        "It sends nothing. -b, -e, -f, -d, -r, -a and --json are as in coll-topo bench.\n"
        "\n"
        "The job:\n"
        "  --fabric FILE          any fabric that coll-topo show reads (default: one switch)\n"
        "  --nodes HOSTLIST       (default: the fabric's compute hosts, or one host)\n"
        "  --tasks-per-node N     (default 1)\n"
        "  --shape SPEC           plan the ranks for this shape, such as tp=8,pp=4\n"
        "  --axis AXIS            run in all groups of tp, cp, dp or pp at once, not in one of "
        "all\n"
        "  --plan FILE            take the ranks' hosts from the JSON of coll-topo plan\n"
        "  --no-plan              keep Slurm's order, and hide the switches from the runtime\n"
        "\n"
        "The machine:\n"
        "  --rails N              (default: the fabric's, or 1)\n"
        "  --rate RATE            of links that the fabric gives no rate (default 100gbit)\n"
        "  --oversubscription X   of each tier of a fabric without real cables (default 1)\n"
        "  --latency TIME         between hosts (default 3us)\n"
        "  --node-rate RATE       of a rank inside its host (default 10GB/s)\n"
        "  --node-latency TIME    inside a host (default 0.5us)\n"
        "  --tuning FILE          take those defaults from coll-topo bench --tune\n"
        "\n"
        "The operation:\n"
        "  --reproducible         as with COLL_TOPO_REPRODUCIBLE=1\n"
        "  --unpipelined          as one segment\n"
        "\n"
        "A RATE is in mbit, gbit, MB/s or GB/s, and a TIME in ns, us, ms or s.\n"
        "\n"
        "Example:\n"
        "  coll-topo bench --simulate --fabric fabric.json --node-rate 300GB/s -b 1M -e 1G -f 4\n",
        stdout);
}

struct unit {
    const char *name;
    double factor;
};

static const struct unit rate_units[] = {
    {"mbit", 1e6 / 8},   {"gbit", 1e9 / 8}, {"mbit/s", 1e6 / 8},
    {"gbit/s", 1e9 / 8}, {"MB/s", 1e6},     {"GB/s", 1e9},
    {"Mb/s", 1e6 / 8},   {"Gb/s", 1e9 / 8}, {0},
};
static const struct unit time_units[] = {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {0}};
static const struct unit ratio_units[] = {{"", 1}, {":1", 1}, {0}};

enum flag_kind {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_COUNT,
    FLAG_RATE,
    FLAG_TIME,
    FLAG_RATIO,
};

struct flag {
    const char *name;
    enum flag_kind kind;
    void *value;
    int64_t most; /* of a count */
};

static int parse_quantity(const char *text, const struct unit *units, double *value)
{
    char *unit;
    double number = strtod(text, &unit);
    unit += strspn(unit, " ");
    if (!(number >= 1e-6 && number <= 1e12))
        return -1;
    for (; units->name; units++) {
        /* Only the letter's case tells bits from bytes in Gb/s and GB/s. */
        bool case_matters = strcasestr(units->name, "b/s");
        if ((case_matters ? strcmp : strcasecmp)(unit, units->name) == 0) {
            *value = number * units->factor;
            return 0;
        }
    }
    return -1;
}

static int take_value(const struct flag *flag, const char *text)
{
    static const struct {
        const struct unit *units;
        const char *example;
    } quantities[] = {
        [FLAG_RATE] = {rate_units, "a rate such as 200gbit or 450GB/s"},
        [FLAG_TIME] = {time_units, "a time such as 5us"},
        [FLAG_RATIO] = {ratio_units, "a ratio such as 4"},
    };
    if (flag->kind == FLAG_TEXT)
        *(const char **)flag->value = text;
    else if (flag->kind == FLAG_COUNT && cli_parse_number(text, 1, flag->most, flag->value) < 0)
        return cli_usage_error(COMMAND, "%s takes a whole number from 1 to %jd, not \"%s\"",
                               flag->name, (intmax_t)flag->most, text);
    else if (flag->kind > FLAG_COUNT &&
             parse_quantity(text, quantities[flag->kind].units, flag->value) < 0)
        return cli_usage_error(COMMAND, "%s takes %s, not \"%s\"", flag->name,
                               quantities[flag->kind].example, text);
    return EXIT_FINE;
}

static const struct flag *find_flag(const struct flag *flags, const char *word)
{
    size_t length = strcspn(word, "=");
    for (; flags->name; flags++)
        if (strlen(flags->name) == length && strncmp(flags->name, word, length) == 0)
            return flags;
    return NULL;
}

/* Takes these flags out of argv, which leaves those that bench itself knows. */
static int take_flags(const struct flag *flags, int *argc, char **argv)
{
    int kept = 1;
    for (int i = 1; i < *argc; i++) {
        const struct flag *flag = find_flag(flags, argv[i]);
        const char *equals = strchr(argv[i], '=');
        if (!flag)
            argv[kept++] = argv[i];
        else if (flag->kind == FLAG_SWITCH && equals)
            return cli_usage_error(COMMAND, "%s takes no value", flag->name);
        else if (flag->kind == FLAG_SWITCH)
            *(bool *)flag->value = true;
        else if (!equals && i + 1 == *argc)
            return cli_usage_error(COMMAND, "%s needs a value", flag->name);
        else if (take_value(flag, equals ? equals + 1 : argv[++i]) != EXIT_FINE)
            return EXIT_USAGE;
    }
    argv[ *argc = kept] = NULL;
    return EXIT_FINE;
}

static const char *find_conflict(const struct simulate_options *options)
{
    if (options->bench->sweep || options->bench->tuning_file)
        return "--sweep and --tune measure a real job, so they cannot be simulated";
    if (options->bench->collective == SEND_RECV)
        return "sendrecv has no schedule to simulate";
    if (options->plan && (options->nodes || options->tasks_per_node || options->no_plan))
        return "--plan says where the ranks are; leave out --nodes, --tasks-per-node and --no-plan";
    if (options->axis >= 0 && !shape_given(&options->spec.shape))
        return "--axis needs --shape";
    return NULL;
}

int simulate_parse_options(struct simulate_options *options, struct bench_options *bench, int argc,
                           char **argv)
{
    bool simulate;
    const char *shape = NULL, *axis = NULL;
    struct error error;
    *options = (struct simulate_options){.bench = bench, .axis = -1};
    const struct flag flags[] = {
        {"--simulate", FLAG_SWITCH, &simulate, 0},
        {"--fabric", FLAG_TEXT, &options->fabric, 0},
        {"--nodes", FLAG_TEXT, &options->nodes, 0},
        {"--tasks-per-node", FLAG_COUNT, &options->tasks_per_node, SIMULATE_MAX_GROUP},
        {"--shape", FLAG_TEXT, &shape, 0},
        {"--axis", FLAG_TEXT, &axis, 0},
        {"--plan", FLAG_TEXT, &options->plan, 0},
        {"--no-plan", FLAG_SWITCH, &options->no_plan, 0},
        {"--rails", FLAG_COUNT, &options->rails, MAX_RAILS},
        {"--rate", FLAG_RATE, &options->rate, 0},
        {"--oversubscription", FLAG_RATIO, &options->oversubscription, 0},
        {"--latency", FLAG_TIME, &options->latency, 0},
        {"--node-rate", FLAG_RATE, &options->node_rate, 0},
        {"--node-latency", FLAG_TIME, &options->node_latency, 0},
        {"--tuning", FLAG_TEXT, &options->tuning, 0},
        {"--reproducible", FLAG_SWITCH, &options->reproducible, 0},
        {"--unpipelined", FLAG_SWITCH, &options->unpipelined, 0},
        {0},
    };
    if (take_flags(flags, &argc, argv) != EXIT_FINE ||
        bench_parse_options(bench, argc, argv) != EXIT_FINE)
        return EXIT_USAGE;
    if (spec_parse(&options->spec, shape, &error) < 0)
        return cli_usage_error(COMMAND, "--shape: %s", error.text);
    if (axis)
        options->axis = words_find(axis_names, axis);
    if (axis && (options->axis < 0 || options->axis == AXIS_EP))
        return cli_usage_error(COMMAND, "--axis takes tp, cp, dp or pp, not \"%s\"", axis);
    const char *conflict = options->bench->help ? NULL : find_conflict(options);
    return conflict ? cli_usage_error(COMMAND, "%s", conflict) : EXIT_FINE;
}
