/* A command declares its flags in one table. Parsing and --help come from that, and the man page
 * and bash completion from --help. */
#ifndef LAUNCHER_CLI_FLAGS_H
#define LAUNCHER_CLI_FLAGS_H

#include <stdbool.h>

#include "launcher/cli/cli.h"

struct flag {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* such as "FILE", or "[=KIND]" if optional; NULL for a switch */
    const char *help;
    /* `text` is NULL without an argument. The error's text follows "--NAME: ". */
    int (*take)(const struct flag *flag, char *text, struct error *error);
    void *value;
    int64_t least, most;
};

int flag_take_switch(const struct flag *flag, char *text, struct error *error);
int flag_take_text(const struct flag *flag, char *text, struct error *error);
int flag_take_number(const struct flag *flag, char *text, struct error *error);
int flag_take_list(const struct flag *flag, char *text, struct error *error);

#define FLAG_LIST_LIMIT 32

struct flag_list {
    int count;
    const char *items[FLAG_LIST_LIMIT];
};

/* These end a row of the table. An optional argument that is left out is "". */
#define TAKEN_BY(function, to) .take = (function), .value = (to)
#define TYPED(type, to) _Generic((to), type * : (to))
#define AS_SWITCH(to) TAKEN_BY(flag_take_switch, TYPED(bool, to))
#define AS_TEXT(to) TAKEN_BY(flag_take_text, TYPED(const char *, to))
#define AS_NUMBER(to, low, high)                                                                   \
    TAKEN_BY(flag_take_number, TYPED(int64_t, to)), .least = (low), .most = (high)
#define AS_LIST(to, limit) TAKEN_BY(flag_take_list, TYPED(struct flag_list, to)), .most = (limit)

struct syntax {
    const char *command, *synopsis;
    const char *about, *notes, *example; /* lines of the help; `notes` may be NULL */
    const struct flag *flags[2];         /* tables that end with {0}; the second may be NULL */
    bool runs_command;                   /* flags end at the first operand */
};

#define GO_ON (-1)

/* Returns GO_ON, with `*operands` a list that ends with NULL; or an exit status, after printing the
 * help or what is wrong. With `operands` NULL, there may be none. */
int flags_parse(const struct syntax *syntax, int argc, char **argv, char ***operands);

#endif
