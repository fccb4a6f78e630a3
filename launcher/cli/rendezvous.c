/* The plugin runs this beside srun, for programs that call ct_group_join(). */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "launcher/cli/cli.h"
#include "runtime/membership/rendezvous/server.h"

int command_rendezvous(int argc, char **argv)
{
    const char *option = "--ranks=";
    int64_t size;
    if (argc != 2 || strncmp(argv[1], option, strlen(option)) != 0 ||
        cli_parse_number(argv[1] + strlen(option), 1, 1 << 24, &size) < 0) {
        say("usage: coll-topo rendezvous --ranks=N");
        return EXIT_USAGE;
    }
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* The first Ctrl-C only makes srun print the tasks' state. */
    signal(SIGINT, SIG_IGN);

    struct error error;
    struct rendezvous *server = rendezvous_create((int)size, false, &error);
    if (!server)
        return cli_fail(&error);
    printf(RENDEZVOUS_VARIABLE "=%s\n" SECRET_VARIABLE "=%s\n", rendezvous_address(server),
           rendezvous_secret(server));
    /* The reader waits for the end of the output. */
    if (freopen("/dev/null", "w", stdout))
        rendezvous_serve(server, STDIN_FILENO);
    rendezvous_destroy(server);
    return EXIT_FINE;
}
