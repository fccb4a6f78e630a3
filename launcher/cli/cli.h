#ifndef LAUNCHER_CLI_CLI_H
#define LAUNCHER_CLI_CLI_H

#include <stdbool.h>
#include <stdint.h>

#include "topo/base/error.h"

enum {
    EXIT_FINE = 0,
    EXIT_FAULT = 1,
    EXIT_USAGE = 2,
};

/* Each command gets its own name as argv[0], and returns the exit status. */
int command_show(int argc, char **argv);
int command_discover(int argc, char **argv);
int command_check(int argc, char **argv);
int command_plan(int argc, char **argv);
int command_run(int argc, char **argv);
int command_bench(int argc, char **argv);
int command_simulate(int argc, char **argv); /* bench --simulate */
int command_report(int argc, char **argv);
int command_status(int argc, char **argv);
/* For the plugin alone. */
int command_collect(int argc, char **argv);
int command_count(int argc, char **argv);
int command_step(int argc, char **argv);
int command_reducer(int argc, char **argv);
int command_rendezvous(int argc, char **argv);

/* Says what is wrong and where the help is. Returns EXIT_USAGE. */
int cli_usage_error(const char *command, const char *format, ...) PRINTF_LIKE(2, 3);

/* Prints the error. Returns EXIT_FAULT. */
int cli_fail(const struct error *error);

/* Parses a whole number, with an optional K, M or G (powers of 1,024). Returns 0, or -1 if it is
 * malformed or outside [least, most]. */
int cli_parse_number(const char *text, int64_t least, int64_t most, int64_t *value);

/* `path` may be NULL. */
bool cli_is_standard_stream(const char *path);

#endif
