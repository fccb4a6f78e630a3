#include <stdio.h>
#include <strings.h>

#include "launcher/cli/bench/options.h"
#include "launcher/cli/simulate/simulate.h"
#include "launcher/spec/words.h"
#include "topo/base/array.h"
#include "topo/base/location.h"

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

static int take_rate(const struct flag *flag, char *text, struct error *error)
{
    if (parse_quantity(text, rate_units, flag->value) < 0)
        return error_set(error, "\"%s\" is not a rate such as 200gbit or 450GB/s", text);
    return 0;
}

static int take_time(const struct flag *flag, char *text, struct error *error)
{
    if (parse_quantity(text, time_units, flag->value) < 0)
        return error_set(error, "\"%s\" is not a time such as 5us", text);
    return 0;
}

static int take_ratio(const struct flag *flag, char *text, struct error *error)
{
    if (parse_quantity(text, ratio_units, flag->value) < 0)
        return error_set(error, "\"%s\" is not a ratio such as 4", text);
    return 0;
}

static const char *find_conflict(const struct simulate_options *options)
{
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
        {"fabric", 0, "FILE", "any fabric that coll-topo show reads (default: one switch)",
         AS_TEXT(&options->fabric)},
        {"nodes", 0, "HOSTLIST", "default: the fabric's compute hosts, or one host",
         AS_TEXT(&options->nodes)},
        {"spares", 0, "HOSTLIST", "hosts that run reducers, and no ranks",
         AS_TEXT(&options->spares)},
        {"tasks-per-node", 0, "N", "default 1",
         AS_NUMBER(&options->tasks_per_node, 1, SIMULATE_MAX_GROUP)},
        {"shape", 0, "SPEC", "plan the ranks for this shape, such as tp=8,pp=4", AS_TEXT(&shape)},
        {"axis", 0, "AXIS", "run in all groups of tp, cp, dp or pp at once, not in one of all",
         AS_TEXT(&axis)},
        {"plan", 0, "FILE", "take the ranks' hosts from the JSON of coll-topo plan",
         AS_TEXT(&options->plan)},
        {"no-plan", 0, NULL, "keep Slurm's order, and hide the switches from the runtime",
         AS_SWITCH(&options->no_plan)},
        {"rails", 0, "N", "default: the fabric's, or 1", AS_NUMBER(&options->rails, 1, MAX_RAILS)},
        {"rate", 0, "RATE", "of links that the fabric gives no rate (default 100gbit)",
         TAKEN_BY(take_rate, &options->rate)},
        {"oversubscription", 0, "X", "of each tier of a fabric without real cables (default 1)",
         TAKEN_BY(take_ratio, &options->oversubscription)},
        {"latency", 0, "TIME", "between hosts (default 3us)",
         TAKEN_BY(take_time, &options->latency)},
        {"node-rate", 0, "RATE", "of a rank inside its host (default 10GB/s)",
         TAKEN_BY(take_rate, &options->node_rate)},
        {"node-latency", 0, "TIME", "inside a host (default 0.5us)",
         TAKEN_BY(take_time, &options->node_latency)},
        {"tuning", 0, "FILE", "take those defaults from coll-topo bench --tune",
         AS_TEXT(&options->tuning)},
        {"reproducible", 0, NULL, "as with COLL_TOPO_REPRODUCIBLE=1",
         AS_SWITCH(&options->reproducible)},
        {"unpipelined", 0, NULL, "run the operation as one segment",
         AS_SWITCH(&options->unpipelined)},
        {"simulate", 0, NULL, "choose this mode", AS_SWITCH(&simulate)},
        {0},
    };
    const struct syntax syntax = {
        COMMAND,
        "[OPERATION] [OPTION...]",
        .about = "Predicts an operation's time from the loads that its schedules put on a fabric's "
                 "links. It sends nothing.",
        .notes = "A RATE is in mbit, gbit, MB/s or GB/s, and a TIME in ns, us, ms or s.",
        .example = "coll-topo bench --simulate --fabric fabric.json --node-rate 300GB/s -b 1M",
        .flags = {NULL, flags},
    };
    int status = bench_parse_options(bench, syntax, argc, argv);
    if (status != GO_ON)
        return status;
    if (spec_parse(&options->spec, shape, &error) < 0)
        return cli_usage_error(COMMAND, "--shape: %s", error.text);
    if (*options->spec.like)
        return cli_usage_error(
            COMMAND, "--shape takes no like=; give --plan what coll-topo plan --json makes of it");
    if (axis)
        options->axis = words_find(axis_names, axis);
    if (axis && (options->axis < 0 || options->axis == AXIS_EP))
        return cli_usage_error(COMMAND, "--axis takes tp, cp, dp or pp, not \"%s\"", axis);
    const char *conflict = find_conflict(options);
    return conflict ? cli_usage_error(COMMAND, "%s", conflict) : GO_ON;
}
