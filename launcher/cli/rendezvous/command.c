/* The plugin runs this beside srun, for programs that call ct_group_join(). */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "launcher/cli/flags.h"
#include "launcher/cli/rendezvous/server.h"

struct options {
    int64_t ranks;
    struct port_range ports;
};

static int serve(const struct options *options)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* The first Ctrl-C only makes srun print the tasks' state. */
    signal(SIGINT, SIG_IGN);

    struct error error;
    struct rendezvous *server =
        rendezvous_create((int)options->ranks, false, &options->ports, &error);
    if (!server)
        return cli_fail(&error);
    printf(RENDEZVOUS_VARIABLE "=%s\n" SECRET_VARIABLE "=%s\n", rendezvous_address(server),
           rendezvous_secret(server));
    /* The reader waits for the end of both outputs. */
    if (freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr))
        rendezvous_serve(server, STDIN_FILENO);
    rendezvous_destroy(server);
    return EXIT_FINE;
}

int command_rendezvous(int argc, char **argv)
{
    struct options options = {0};
    const struct flag flags[] = {
        {"ranks", 0, "N", "how many will meet", AS_NUMBER(&options.ranks, 1, 1 << 24)},
        PORT_RANGE_FLAGS(&options.ports),
        {0},
    };
    const struct syntax syntax = {
        "rendezvous",
        "--ranks=N [OPTION...]",
        .about = "Serves the ranks of one step. It is for the Slurm plugin alone.",
        .example = "coll-topo rendezvous --ranks=16",
        .flags = {flags},
    };
    char **operands;
    int status = flags_parse(&syntax, argc, argv, &operands);
    if (status != GO_ON)
        return status;
    if (*operands || !options.ranks)
        return cli_usage_error("rendezvous", "it takes --ranks=N, and no operand");
    return serve(&options);
}
