#ifndef LAUNCHER_CLI_RENDEZVOUS_SERVER_H
#define LAUNCHER_CLI_RENDEZVOUS_SERVER_H

#include <stdbool.h>
#include <stdint.h>

#include "launcher/cli/rendezvous/listener.h"

struct rendezvous;

/* Listens for `size` ranks, on loopback alone if `local`. They may meet any number of times. */
struct rendezvous *rendezvous_create(int size, bool local, const struct port_range *range,
                                     struct error *error);
void rendezvous_destroy(struct rendezvous *server);

/* The values for RENDEZVOUS_VARIABLE and SECRET_VARIABLE. */
const char *rendezvous_address(const struct rendezvous *server);
const char *rendezvous_secret(const struct rendezvous *server);

/* Serves until `stop` is readable. */
void rendezvous_serve(struct rendezvous *server, int stop);

/* `rank` has ended, so nobody should wait for it. */
void rendezvous_forget(struct rendezvous *server, int rank);

#endif
