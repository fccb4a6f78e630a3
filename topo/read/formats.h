/* The known formats, and how each is told by its content. */
#ifndef TOPO_READ_FORMATS_H
#define TOPO_READ_FORMATS_H

#include "topo/read/readers.h"

/* It has one of the three readers. */
struct format {
    const char *name;
    bool (*starts_at)(char *line); /* whether a line, which ends at a line end, gives it away */
    bool keeps_banner;             /* its reader wants the lines above that one too */
    struct fabric *(*read_fabric)(char *text, const char *name, struct error *error);
    int (*read_node)(struct draft *draft, char *text, const char *name, struct error *error);
    int (*read_several)(struct source *source, char *text, const char *name, struct error *error);
};

/* The format of the first line that gives one away, or NULL. A banner above that line is reduced to
 * its line ends, so that line numbers hold, and `*text` moves to them. */
const struct format *format_detect(char **text);

/* How many prefixes precede the first line that gives a format away behind some; else 0. */
int format_prefix_depth(char *text);

/* Those that readers share. */
bool format_is_nvidia_smi(char *line);
bool format_is_slurm_conf(char *line);
bool format_is_instance_names(char *line);
bool format_is_json(char *line);

/* Where the path starts in Slurm's "Include PATH", or NULL. */
char *format_included_path(char *line);

#endif
