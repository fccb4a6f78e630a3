#include "launcher/cli/bench/bench.h"

#include <stdio.h>
#include <string.h>

#include "launcher/cli/cli.h"
#include "launcher/cli/simulate/simulate.h"
#include "runtime/schedule/algorithm.h"

static void list_algorithms(enum collective collective)
{
    for (size_t i = 0; i < algorithm_count; i++)
        if (algorithm_find(algorithms[i].name, collective) == &algorithms[i])
            puts(algorithms[i].name);
}

/* Returns an exit status. */
static int check_algorithm(const struct bench_options *options)
{
    struct selection selection;
    struct error error;
    if (!options->algorithm)
        return EXIT_FINE;
    if (selection_force(&selection, options->algorithm, &error) < 0)
        return cli_usage_error("bench", "%s", error.text);
    if (selection.forced[0] && !algorithm_find(selection.forced, options->collective))
        return cli_usage_error("bench", "%s cannot do %s; --algorithm list shows what can",
                               selection.forced, collective_name(options->collective));
    return EXIT_FINE;
}

void bench_force(ct_group *group, const char *algorithm)
{
    struct selection selection = group->selection;
    if (selection_force(&selection, algorithm, NULL) == 0)
        group_set_selection(group, &selection);
}

static int run_in_group(ct_group *group, const struct bench_options *options)
{
    if (options->root >= ct_group_size(group)) {
        if (ct_group_rank(group) == 0)
            cli_usage_error("bench", "--root must be below the number of ranks, %d",
                            ct_group_size(group));
        return EXIT_USAGE;
    }
    if (options->algorithm)
        bench_force(group, options->algorithm);
    struct error error = {""};
    int result = options->tuning_file ? bench_tune(group, options, &error)
                 : options->sweep     ? bench_sweep(group, options, &error)
                                      : bench_table(group, options, &error);
    if (result < 0 && error.text[0])
        cli_fail(&error);
    return result < 0 ? EXIT_FAULT : EXIT_FINE;
}

int command_bench(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--simulate") == 0)
            return command_simulate(argc, argv);

    struct bench_options options;
    if (bench_parse_options(&options, argc, argv) != EXIT_FINE)
        return EXIT_USAGE;
    if (options.help) {
        bench_print_help();
        return EXIT_FINE;
    }
    if (options.algorithm && strcmp(options.algorithm, "list") == 0) {
        list_algorithms(options.collective);
        return EXIT_FINE;
    }
    if (check_algorithm(&options) != EXIT_FINE)
        return EXIT_USAGE;

    ct_group *group;
    struct error error;
    if (bench_check(ct_group_join(&group), &error) < 0)
        return cli_fail(&error);
    int status = run_in_group(group, &options);
    /* A launcher may end all ranks as soon as one fails, so none leaves before all has been said.
     */
    fflush(stdout);
    ct_barrier(group, NULL);
    ct_group_destroy(group);
    return status;
}
