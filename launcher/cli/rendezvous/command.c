/* The plugin runs this beside srun, for programs that call ct_group_join(). */
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "launcher/cli/flags.h"
#include "launcher/cli/rendezvous/server.h"

struct options {
    int64_t ranks;
    int64_t first_port, last_port; /* 0 for any */
    int64_t spare_ports;
};

static bool is_free(uint16_t port)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    bool bound = bind(fd, (struct sockaddr *)&any, sizeof any) == 0;
    close(fd);
    return bound;
}

/* Passes over the spare ports first, so that the server never takes one that srun needs. Servers
 * that start together begin at different places. */
static struct rendezvous *create_in_range(const struct options *options, struct error *error)
{
    int64_t count = options->last_port - options->first_port + 1, spare = 0;
    for (int64_t i = 0; i < count; i++) {
        uint16_t port = (uint16_t)(options->first_port + (getpid() * INT64_C(31) + i) % count);
        if (!is_free(port) || spare++ < options->spare_ports)
            continue;
        struct rendezvous *server = rendezvous_create((int)options->ranks, false, port, error);
        if (server)
            return server;
    }
    error_format(error, "SrunPortRange has no port to spare");
    return NULL;
}

static int serve(const struct options *options)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* The first Ctrl-C only makes srun print the tasks' state. */
    signal(SIGINT, SIG_IGN);

    struct error error;
    struct rendezvous *server = options->first_port
                                    ? create_in_range(options, &error)
                                    : rendezvous_create((int)options->ranks, false, 0, &error);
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
        {"first-port", 0, "PORT", "of the range to listen in",
         AS_NUMBER(&options.first_port, 1, 65535)},
        {"last-port", 0, "PORT", "of that range", AS_NUMBER(&options.last_port, 1, 65535)},
        {"spare-ports", 0, "N", "leave this many free", AS_NUMBER(&options.spare_ports, 0, 65535)},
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
