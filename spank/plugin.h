/* The plugin's state, and its work in each SPANK context. */
#ifndef SPANK_PLUGIN_H
#define SPANK_PLUGIN_H

#include <stdbool.h>
#include <stdint.h>

/* It declares the entry points, which are all that the plugin exports. */
#pragma GCC visibility push(default)
#include <slurm/spank.h>
#pragma GCC visibility pop

/* How sbatch and salloc pass the flag on, and its value if it has none. */
#define INHERITED_FLAG "SLURM_SPANK__SLURM_SPANK_OPTION_coll_topo_coll_topo"
#define NO_SPEC "(null)"

struct settings {
    const char *policy; /* the administrator's file, or NULL */
    char *spec;         /* NULL without --coll-topo */
    bool inherited;     /* the flag came from sbatch or salloc, not from this command line */
    bool opted_out;
};

/* In sbatch, salloc, and an srun that allocates: asks Slurm for what the policy wants. */
void allocator_limit_request(const struct settings *settings);

void srun_read_options(const struct settings *settings);
/* Plans the step that Slurm has just created. It ends the launch if that must fail. */
void srun_plan_step(spank_t spank, const struct settings *settings);
void srun_finish(void);

/* Runs as root, so it only copies one short, checked string. */
void slurmstepd_correct_pmi_mapping(spank_t spank);
/* These run as root, before the first task starts and after each has ended. */
void counters_note_start(spank_t spank);
void counters_note_exit(spank_t spank);
void endings_note_exit(spank_t spank);
/* Runs as the user, in the task's process. */
void slurmstepd_set_up_task(spank_t spank, const char *policy);

#endif
