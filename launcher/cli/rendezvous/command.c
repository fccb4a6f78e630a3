/* The plugin runs this beside srun, for programs that call ct_group_join(). */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "launcher/cli/flags.h"
#include "launcher/cli/rendezvous/server.h"
#include "launcher/slurm/protocol.h"
#include "runtime/membership/connect/descriptor.h"
#include "runtime/membership/rendezvous/client.h"
#include "topo/base/clock.h"

#define ANSWER_TIME (700 * MILLISECOND) /* at each of its addresses */

struct options {
    int64_t ranks, ended;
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

static int announce_end(const struct options *options)
{
    const char *where = getenv(CARRIED_RENDEZVOUS), *secret = getenv(CARRIED_SECRET);
    if (!where || !secret || strlen(secret) != SECRET_LENGTH)
        return cli_usage_error("rendezvous", "it is for the Slurm plugin alone");
    struct rendezvous_greeting greeting = {
        .rank = (int32_t)options->ended, .size = (int32_t)options->ranks, .has_ended = true};
    struct rendezvous_reply reply;
    memcpy(greeting.secret, secret, SECRET_LENGTH);
    int fd = endpoints_greet(where, &greeting, sizeof greeting, &reply, sizeof reply, ANSWER_TIME);
    int status = fd < 0 ? EXIT_FAULT : EXIT_FINE;
    descriptor_close(&fd);
    return status;
}

int command_rendezvous(int argc, char **argv)
{
    struct options options = {.ended = -1};
    const struct flag flags[] = {
        {"ranks", 0, "N", "how many will meet", AS_NUMBER(&options.ranks, 1, 1 << 24)},
        {"ended", 0, "RANK", "only tell the step's server of that rank's end",
         AS_NUMBER(&options.ended, 0, 1 << 24)},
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
    return options.ended < 0 ? serve(&options) : announce_end(&options);
}
