/* Slurm's entry points. None returns a failure, which with "required" would stop the job. */
#include "spank/plugin.h"

#include <stdlib.h>
#include <string.h>

#include <slurm/slurm.h>

#include "launcher/slurm/protocol.h"
#include "launcher/spec/spec.h"
#include "spank/prolog.h"

static struct settings settings;
static int flags_to_inherit;

/* Slurm calls it for an inherited flag first, and then for each typed one. */
static int take_flag(int value, const char *text, int remote)
{
    struct spec spec;
    struct error error;
    (void)value;
    if (remote)
        return 0;
    if (!text || !strcmp(text, NO_SPEC))
        text = "";
    if (spec_parse(&spec, text, &error) < 0) {
        say("%s", error.text);
        return -1;
    }
    free(settings.spec);
    settings.spec = strdup(text);
    settings.inherited = flags_to_inherit-- > 0;
    settings.opted_out = spec.off;
    return 0;
}

static struct spank_option flag = {
    .name = "coll-topo",
    .arginfo = "[SPEC]",
    .usage = "Order and bind ranks by topology. SPEC is a comma list of axes, fastest first "
             "(tp=8,dp=16,pp=4; also cp, ep), and of explain, order=keep, bind=none, "
             "inject=none|mpi, env=none, report=FILE, like=REPORT, spares=idle|reduce or off.",
    .has_arg = 2,
    .cb = take_flag,
};

#pragma GCC visibility push(default)

SPANK_PLUGIN(coll_topo, 1)

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
    for (int i = 0; i < argc; i++) {
        if (!strncmp(argv[i], "policy=", strlen("policy=")))
            settings.policy = argv[i] + strlen("policy=");
        else if (spank_context() == S_CTX_SLURMD)
            slurm_error("coll-topo: plugstack.conf: unknown argument \"%s\"; use policy=FILE",
                        argv[i]);
    }
    flags_to_inherit = spank_context() == S_CTX_LOCAL && getenv(INHERITED_FLAG);
    spank_option_register(spank, &flag);
    return ESPANK_SUCCESS;
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
    (void)argc, (void)argv;
    if (spank_context() == S_CTX_REMOTE) {
        slurmstepd_correct_pmi_mapping(spank);
        counters_note_start(spank);
    } else if (spank_context() == S_CTX_ALLOCATOR) {
        allocator_limit_request(&settings);
    } else if (spank_context() == S_CTX_LOCAL && !getenv(CARRIED_PROBE)) {
        srun_read_options(&settings);
    }
    return ESPANK_SUCCESS;
}

int slurm_spank_local_user_init(spank_t spank, int argc, char **argv)
{
    (void)argc, (void)argv;
    if (getenv(CARRIED_PROBE))
        prolog_import_variables(spank);
    else
        srun_plan_step(spank, &settings);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
    (void)argc, (void)argv;
    slurmstepd_set_up_task(spank, settings.policy);
    return ESPANK_SUCCESS;
}

int slurm_spank_task_exit(spank_t spank, int argc, char **argv)
{
    (void)argc, (void)argv;
    endings_note_exit(spank);
    counters_note_exit(spank);
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int argc, char **argv)
{
    (void)spank, (void)argc, (void)argv;
    if (spank_context() == S_CTX_LOCAL)
        srun_finish();
    return ESPANK_SUCCESS;
}

#pragma GCC visibility pop
