/* What can be read of a step's program on srun's host: its command, the scripts that this names,
 * and the Python modules that lie beside those. Nothing is run. */
#ifndef LAUNCHER_SLURM_PROGRAM_H
#define LAUNCHER_SLURM_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>

struct texts {
    size_t count, capacity;
    char **items;
};

/* Comment lines are left out. */
struct program {
    char *shell;               /* the command, and all files that are not Python */
    struct texts python;       /* the text of each Python file */
    struct texts interpreters; /* the paths of the Pythons that it may start */
    bool missing;              /* the command's own file is not here */
};

/* `command` has a word on each line, and runs in `folder`, or if that is NULL, in ours. Returns -1
 * without memory; program_clear() is due either way. */
int program_read(struct program *program, const char *folder, const char *command);
void program_clear(struct program *program);

/* Whether `text` occurs in any of it. */
bool program_mentions(const struct program *program, const char *text);

/* Whether a glob matches in a folder from which one of its interpreters imports. */
bool program_has_package(const struct program *program, const char *pattern);

#endif
