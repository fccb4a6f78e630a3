/* A TCP port for a step's tasks, and the secret that they must present. */
#ifndef LAUNCHER_CLI_RENDEZVOUS_LISTENER_H
#define LAUNCHER_CLI_RENDEZVOUS_LISTENER_H

#include "launcher/cli/flags.h"
#include "runtime/membership/rendezvous/protocol.h"

/* {0} is any port. */
struct port_range {
    int64_t first, last;
    int64_t spare; /* to leave free */
};

/* Rows for a table of flags. */
#define PORT_RANGE_FLAGS(range)                                                                    \
    {"first-port", 0, "PORT", "of the range to listen in", AS_NUMBER(&(range)->first, 1, 65535)},  \
        {"last-port", 0, "PORT", "of that range", AS_NUMBER(&(range)->last, 1, 65535)},            \
    {                                                                                              \
        "spare-ports", 0, "N", "leave this many free", AS_NUMBER(&(range)->spare, 0, 65535)        \
    }

struct listener {
    int fd;
    char address[RENDEZVOUS_ADDRESS_SIZE]; /* ADDRESS:PORT, or several with commas */
    char secret[SECRET_LENGTH + 1];
};

/* On loopback alone if `local`. The caller closes `fd`, which is -1 if it was never opened. */
int listener_open(struct listener *listener, bool local, const struct port_range *range,
                  struct error *error);

#endif
