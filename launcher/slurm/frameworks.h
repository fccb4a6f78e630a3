/* What the frameworks in a step's program need, and what would break them. */
#ifndef LAUNCHER_SLURM_FRAMEWORKS_H
#define LAUNCHER_SLURM_FRAMEWORKS_H

#include "launcher/slurm/program.h"

struct step_outline {
    int hosts, tasks;
    const char *last_host; /* its name; may be NULL */
    bool flagged;          /* by the user; if not, the site's default engaged us */
    bool names_mpi;        /* srun was given --mpi */
    bool in_container;     /* of Slurm's own, or of a plugin's */
};

struct frameworks {
    unsigned variables;   /* enum variable_set */
    bool keep_order;      /* a new one would break the program, or not reach it */
    bool sorts_addresses; /* so the order reaches it only through a variable */
    const char *reason;   /* why the planned order cannot be had, or NULL */
    char apptainer[8];    /* as for REPLY_APPTAINER; "" if it starts no such container */
};

struct frameworks frameworks_find(const struct program *program, const struct step_outline *step);

/* Whether a script has both srun and a command in the background. */
bool frameworks_may_leave_step_running(const struct program *script);

#endif
