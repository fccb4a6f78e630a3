#include "config.h"

#include <errno.h>
#include <stdio.h>

#include "launcher/cli/cli.h"
#include "topo/base/array.h"

static int bench_or_simulate(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "--simulate") == 0)
            return command_simulate(argc, argv);
    return command_bench(argc, argv);
}

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary; /* NULL hides it */
} commands[] = {
    {"show", command_show, "describe this node, or topology files"},
    {"discover", command_discover, "sweep the InfiniBand fabric into a snapshot"},
    {"check", command_check, "find miscabling and configuration faults"},
    {"plan", command_plan, "place ranks on a fabric, offline"},
    {"run", command_run, "start ranks on this machine, without Slurm"},
    {"bench", bench_or_simulate, "measure, tune or simulate collectives"},
    {"report", command_report, "name the stragglers in a job's report, or in many"},
    {"status", command_status, "show the pace, stragglers and any stall of a running job"},
    {"collect", command_collect, NULL},
    {"count", command_count, NULL},
    {"step", command_step, NULL},
    {"reducer", command_reducer, NULL},
    {"rendezvous", command_rendezvous, NULL},
};

static void print_usage(FILE *out)
{
    fputs("Usage: coll-topo COMMAND [OPTION...]\n\nCommands:\n", out);
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        if (commands[i].summary)
            fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].summary);
    fputs("\nEach command has its own --help. Jobs start with srun --coll-topo.\n\n"
          "Example:\n  coll-topo run -n 2 -- coll-topo bench\n",
          out);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return EXIT_FINE;
    }
    if (!strcmp(argv[1], "--version")) {
        puts(PACKAGE_STRING);
        return EXIT_FINE;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        if (!strcmp(argv[1], commands[i].name))
            return commands[i].run(argc - 1, argv + 1);
    say("unknown command \"%s\" (see coll-topo --help)", argv[1]);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_FINE) {
        say("cannot write the output: %s", strerror(errno));
        return EXIT_FAULT;
    }
    return status;
}
