#include "launcher/slurm/frameworks.h"

#include <regex.h>
#include <unistd.h>

#include "launcher/binding/local_address.h"
#include "launcher/binding/task.h"
#include "launcher/slurm/protocol.h"
#include "topo/base/array.h"

/* Between an option and its value, on a command line, in a script or in YAML. */
#define THEN "[=:\"'\\ \n]+"
#define TORCHRUN "torchrun|torch\\.distributed\\.(run|launch)"
#define WORD(text) "(^|[/ \t\n\"';&|(])(" text ")($|[ \t\n\"';])"

static bool matches(const char *text, const char *pattern)
{
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&regex, text, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

static bool has_any(const char *text, const char *const words[])
{
    while (*words && !strstr(text, *words))
        words++;
    return *words != NULL;
}

static bool mentions_any(const struct program *program, const char *const words[])
{
    while (*words && !program_mentions(program, *words))
        words++;
    return *words != NULL;
}

#define HAS(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})
#define MENTIONS(program, ...) mentions_any(program, (const char *const[]){__VA_ARGS__, NULL})

static bool has_option(const struct program *program, const char *name, const char *pattern)
{
    return strstr(program->shell, name) && matches(program->shell, pattern);
}

/* Its TorchDistributedEnvironment sets the ranks itself, and raises if any is set already. */
static bool runs_submitit(const struct program *program)
{
    return strstr(program->shell, "submitit.core._submit") != NULL;
}

/* Outside its Slurm mode, it takes LOCAL_RANK to mean that its workers have been started. */
static bool runs_lightning(const struct program *program)
{
    for (size_t i = 0; i < program->python.count; i++) {
        const char *text = program->python.items[i];
        if (HAS(text, "import lightning", "from lightning", "import pytorch_lightning",
                "from pytorch_lightning") &&
            HAS(text, "Trainer", "Fabric", "LightningCLI"))
            return true;
    }
    return false;
}

static bool runs_torchrun(const struct program *program)
{
    return has_option(program, "torch", WORD(TORCHRUN));
}

static bool runs_accelerate(const struct program *program)
{
    return has_option(program, "accelerate",
                      WORD("accelerate" THEN "launch|accelerate\\.commands\\.launch"));
}

/* `name` is a pattern for the option. */
static bool counts_one_node(const char *text, const char *name)
{
    char one[128], more[128];
    snprintf(one, sizeof one, "%s%s1($|[^0-9:])", name, THEN);
    snprintf(more, sizeof more, "%s%s([2-9$]|1[0-9:])", name, THEN);
    return matches(text, one) && !matches(text, more);
}

/* A torchrun of one node would wait for ever for the nodes before its own. */
static bool runs_torchrun_on_each(const struct program *program)
{
    if (runs_accelerate(program))
        return counts_one_node(program->shell, "num[-_]machines");
    if (!runs_torchrun(program) || getenv("PET_NNODES"))
        return false;
    if (strstr(program->shell, "nnode"))
        return counts_one_node(program->shell, "--nnodes?");
    /* A variable that the batch script exported may hold the option. */
    for (char **variable = environ; *variable && !strstr(program->shell, "--standalone");
         variable++)
        if (strstr(*variable, "--nnode"))
            return counts_one_node(*variable, "--nnodes?");
    return true;
}

static bool sorts_addresses(const struct program *program)
{
    const char *backend = getenv("PET_RDZV_BACKEND");
    return HAS(program->shell, "c10d", "etcd-v2") || (backend && HAS(backend, "c10d", "etcd-v2"));
}

/* Only the first host's local address can stand in a URL without brackets. */
static bool may_meet_without_first_host(const struct program *program,
                                        const struct step_outline *step)
{
    char all[64];
    snprintf(all, sizeof all, "--nnodes?%s(%d(:%d)?($|[^0-9:])|\\$)", THEN, step->hosts,
             step->hosts);
    return program_mentions(program, "tcp://") && has_option(program, "--nnode", "--nnodes?") &&
           !matches(program->shell, all);
}

static const char *why_sorted_otherwise(const struct program *program,
                                        const struct step_outline *step)
{
    bool inherited = getenv(LOCATION_VARIABLE) != NULL;
    if (HAS(program->shell, "--local-addr", "--local_addr", "PET_LOCAL_ADDR=") ||
        (getenv("PET_LOCAL_ADDR") && !inherited))
        return "the rendezvous sorts nodes by the local address that you give it";
    if (may_meet_without_first_host(program, step))
        return "the rendezvous may lack the first host, and the program builds a tcp:// address";
    if (step->hosts > LOCAL_ADDRESS_MAX_HOSTS)
        return "a c10d rendezvous cannot be given an order of so many hosts";
    if (program_has_package(program, "torch-1.*-info"))
        return "before PyTorch 2.0, a c10d rendezvous sorts nodes by name";
    return NULL;
}

/* Anywhere but in a line of the log. */
static bool reads_slurms_rank(const char *shell)
{
    for (size_t length; *shell; shell += length + (shell[length] != '\0')) {
        shell += strspn(shell, " \t");
        length = strcspn(shell, "\n;&|");
        if (strncmp(shell, "echo ", strlen("echo ")) == 0)
            continue;
        static const char *const names[] = {"SLURM_NODEID", "SLURM_PROCID", "PMI_RANK", "PMIX_RANK",
                                            "COLL_TOPO_RANK"};
        for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
            if (memmem(shell, length, names[i], strlen(names[i])))
                return true;
    }
    return false;
}

static bool numbers_own_nodes(const struct program *program)
{
    const char *shell = program->shell;
    if (!HAS(shell, "--node_rank", "--node-rank", "--machine_rank", "--machine-rank") ||
        reads_slurms_rank(shell))
        return false;
    /* One number for all nodes only works with a rendezvous that ignores it. */
    if (matches(shell, "--(node|machine)[-_]rank" THEN "[0-9]"))
        return false;
    /* Our own RANK and NODE_RANK follow the plan, unless the script assigns others. */
    return !HAS(shell, "$NODE_RANK", "${NODE_RANK", "$RANK", "${RANK") ||
           (HAS(shell, "NODE_RANK=") && !HAS(shell, "${NODE_RANK:-", "${RANK:-", "=$RANK"));
}

static const char *why_out_of_reach(const struct program *program, const struct step_outline *step)
{
    if (step->hosts == 1)
        return runs_torchrun(program) && matches(program->shell, "--nnodes?" THEN "([2-9]|1[0-9])")
                   ? "each of torchrun's nodes is a step of its own"
                   : NULL;
    if (program_mentions(program, "SlurmClusterResolver"))
        return "TensorFlow's SlurmClusterResolver needs ranks in the order of host names";
    if (runs_torchrun_on_each(program))
        return runs_accelerate(program) ? "accelerate makes a separate job of each node"
                                        : "torchrun makes a separate job of each node";
    if (has_option(program, "etcd", "rdzv[-_]backend" THEN "etcd($|[^-])"))
        return "an etcd rendezvous numbers nodes as they arrive";
    if (sorts_addresses(program))
        return why_sorted_otherwise(program, step);
    return numbers_own_nodes(program) ? "the node rank does not come from SLURM_NODEID" : NULL;
}

/* Whether the program may run Python from somewhere that we cannot look into. */
static bool hides_its_python(const struct program *program, const struct step_outline *step,
                             bool in_container)
{
    if (in_container || program->missing)
        return !step->names_mpi;
    return HAS(program->shell, "python", ".py") &&
           (HAS(program->shell, "activate", "PATH=") || !program->interpreters.count ||
            matches(
                program->shell,
                WORD(
                    "source|\\.|module|ml|spack|(micro)?mamba|conda|uv|pixi|poetry|pipenv|pyenv")));
}

/* Such a program breaks under a new order. Who gave no flag must not meet that, so doubt counts. */
static bool may_pair_ranks_with_names(const struct program *program,
                                      const struct step_outline *step, bool in_container)
{
    const char *node_list = getenv("SLURM_JOB_NODELIST");
    bool reads_rank = MENTIONS(program, "SLURM_PROCID", "SLURM_NODEID");
    /* A list that the batch script made comes as an argument, or in a file that is named. */
    if (MENTIONS(program, "tensorflow", "keras", step->last_host) ||
        (node_list && *node_list && program_mentions(program, node_list)) ||
        (reads_rank &&
         MENTIONS(program, "NODELIST", "show hostname", "hostfile", "HOSTFILE", "HOSTS", "hosts")))
        return true;
    if (runs_torchrun(program) || MENTIONS(program, "import torch", "from torch", "import jax",
                                           "import mpi4py", "from mpi4py"))
        return false;
    return hides_its_python(program, step, in_container) ||
           program_has_package(program, "tensorflow");
}

static bool is_set(const char *option)
{
    char name[64];
    snprintf(name, sizeof name, "APPTAINER_%s", option);
    const char *value = getenv(name);
    snprintf(name, sizeof name, "SINGULARITY_%s", option);
    value = value ? value : getenv(name);
    return value && *value && strchr("1tT", *value);
}

static void describe_apptainer(const struct program *program, char letters[8])
{
    const char *shell = program->shell;
    bool singularity = has_option(program, "singularity", WORD("singularity"));
    if (!singularity && !HAS(shell, ".sif") && !has_option(program, "apptainer", WORD("apptainer")))
        return;
    bool compatible = HAS(shell, "--compat") || is_set("COMPAT");
    bool literal = compatible || HAS(shell, "--no-eval") || is_set("NO_EVAL");
    /* Only options right after the subcommand count: later ones may be the program's. */
    bool clean = compatible || HAS(shell, "--cleanenv", "--containall") || is_set("CLEANENV") ||
                 is_set("CONTAINALL") ||
                 matches(shell, "(apptainer|singularity)(" THEN "-[^ \n]+)*" THEN "(exec|run)(" THEN
                                "-[^ \n]+(" THEN "[^- \n][^ \n]*)?)*" THEN "-[a-zA-Z]*[eC]");
    snprintf(letters, 8, APPTAINER_NAMED "%s%s%s", singularity ? APPTAINER_AS_SINGULARITY : "",
             clean ? APPTAINER_CLEAN : "", literal ? APPTAINER_LITERAL : "");
}

static unsigned choose_variables(const struct program *program, const struct step_outline *step)
{
    bool one_each = step->tasks == step->hosts;
    unsigned sets = 0;
    if (!runs_submitit(program))
        sets =
            one_each && runs_lightning(program) ? VARIABLES_NODE : VARIABLES_NODE | VARIABLES_RANKS;
    if (runs_torchrun_on_each(program))
        return sets;
    if (one_each && !runs_accelerate(program))
        sets |= VARIABLES_STATIC;
    if (step->hosts > 1 && (one_each || sorts_addresses(program)) &&
        !may_meet_without_first_host(program, step))
        sets |= VARIABLES_LOCAL_ADDRESS;
    return sets;
}

struct frameworks frameworks_find(const struct program *program, const struct step_outline *step)
{
    struct frameworks found = {.reason = why_out_of_reach(program, step)};
    found.sorts_addresses = step->hosts > 1 && sorts_addresses(program);
    describe_apptainer(program, found.apptainer);
    found.keep_order =
        found.reason ||
        (!step->flagged && step->hosts > 1 &&
         may_pair_ranks_with_names(program, step, step->in_container || *found.apptainer));
    found.variables = step->flagged ? choose_variables(program, step) : 0;
    return found;
}

bool frameworks_may_leave_step_running(const struct program *script)
{
    return has_option(script, "srun", WORD("srun")) && matches(script->shell, "[^&>|]&($|[^&>])");
}
