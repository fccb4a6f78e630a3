/* A site's SPANK plugin, with an option for the job's prolog. It marks each task that has it. */
#include <stdint.h>

#include <slurm/spank.h>

SPANK_PLUGIN(site, 1)

static int given;

static int take_option(int value, const char *text, int remote)
{
    (void)value, (void)text, (void)remote;
    given = 1;
    return 0;
}

static struct spank_option option = {"site-mode", "MODE", "for the prolog", 1, 0, take_option};

int slurm_spank_init(spank_t spank, int argc, char **argv)
{
    (void)argc, (void)argv;
    return spank_option_register(spank, &option);
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char **argv)
{
    (void)argc, (void)argv;
    if (spank_context() == S_CTX_LOCAL)
        spank_job_control_setenv(spank, "SITE_SETTING", given ? "a b=$c" : "default", 1);
    return 0;
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv)
{
    (void)argc, (void)argv;
    return given ? spank_setenv(spank, "SITE_TASK", "yes", 1) : 0;
}
