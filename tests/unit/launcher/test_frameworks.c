#include <stdlib.h>
#include <sys/stat.h>

#include "launcher/binding/task.h"
#include "launcher/slurm/frameworks.h"
#include "tests/unit/launcher/fixtures.h"
#include "topo/base/array.h"

#define ALL_VARIABLES                                                                              \
    (VARIABLES_RANKS | VARIABLES_NODE | VARIABLES_STATIC | VARIABLES_LOCAL_ADDRESS)

static struct step_outline step = {.hosts = 4, .tasks = 4, .last_host = "gpu4", .flagged = true};

static void install(const char *name)
{
    ck_assert_int_eq(chmod(scratch_file(name, "\n"), 0755), 0);
}

/* `command` has its words parted by spaces, and runs in the scratch folder. */
static struct frameworks find(const char *command)
{
    struct program program;
    char *lines = strdup(command);
    for (char *at = lines; (at = strchr(at, ' '));)
        *at = '\n';
    install("env/bin/python");
    install("env/bin/sh");
    install("env/bin/solver");
    install("env/bin/apptainer");
    setenv("PATH", scratch_file("env/bin", NULL), 1);
    setenv("HOME", scratch_file(".", NULL), 1);
    unsetenv("PYTHONPATH");
    ck_assert_int_eq(program_read(&program, scratch_file(".", NULL), lines), 0);
    struct frameworks found = frameworks_find(&program, &step);
    program_clear(&program);
    free(lines);
    return found;
}

START_TEST(launch_lines_that_can_take_the_order_keep_it)
{
    static const char *const lines[] = {
        "python train.py",
        "torchrun --nnodes 4 train.py",
        "torchrun --nnodes=1:4 --rdzv_backend c10d train.py",
        "torchrun --nnodes=16 --rdzv-backend=etcd-v2 train.py",
        "sh -c torchrun --nnodes $N --node_rank=$SLURM_NODEID train.py",
        "sh -c torchrun --nnodes $N --node_rank=$NODE_RANK train.py",
        "sh -c NODE_RANK=${NODE_RANK:-0}; torchrun --nnodes $N --node_rank=$NODE_RANK train.py",
        "sh arguments.sh",
        "python torchrun_example.py",
    };
    setenv("ARGUMENTS", "--nnodes 4", 1);
    scratch_file("arguments.sh", "torchrun --nproc-per-node 8 \\\n    $ARGUMENTS train.py\n");
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        struct frameworks found = find(lines[i]);
        ck_assert_msg(!found.keep_order && found.variables == ALL_VARIABLES, "%s", lines[i]);
    }
}
END_TEST

START_TEST(those_that_cannot_are_told_why)
{
    static const char *const lines[][2] = {
        {"torchrun --nnodes 4 --rdzv_backend etcd train.py", "etcd"},
        {"torchrun --nnodes 4 --rdzv_backend c10d --local-addr x train.py", "local address"},
        {"torchrun --standalone train.py", "separate job"},
        {"sh by-name.sh", "SLURM_NODEID"},
        {"accelerate launch --num_machines 1 train.py", "separate job"},
        {"torchrun --nnodes 2:4 --rdzv_backend c10d url.py", "first host"},
        {"python -m tools.main", "TensorFlow"},
    };
    scratch_file("by-name.sh",
                 "# $SLURM_NODEID\necho task $SLURM_PROCID\nNODE_RANK=$(index_of $HOSTNAME)\n"
                 "torchrun --nnodes 4 --node-rank $NODE_RANK train.py\n");
    scratch_file("url.py", "init_process_group(init_method=f'tcp://{address}:{port}')\n");
    scratch_file("tools/main.py", "from . import cluster\n");
    scratch_file("tools/cluster.py", "resolver = SlurmClusterResolver()\n");
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        struct frameworks found = find(lines[i][0]);
        ck_assert_msg(found.keep_order && found.reason, "%s", lines[i][0]);
        ck_assert_contains(found.reason, lines[i][1]);
    }
    scratch_file("env/lib/python3.9/site-packages/torch-1.13.1.dist-info/RECORD", "");
    ck_assert_contains(
        find("python -m torch.distributed.run --nnodes 4 --rdzv_backend c10d").reason,
        "PyTorch 2.0");
    step.hosts = step.tasks = 1;
    ck_assert_contains(find("torchrun --nnodes 4 --node_rank 2 train.py").reason,
                       "step of its own");
}
END_TEST

START_TEST(separate_torchruns_get_no_node_rank)
{
    static const char *const lines[] = {
        "torchrun --standalone train.py", "torchrun train.py", "torchrun --nnodes=1 train.py",
        "sh -c torchrun train.py $@", "accelerate launch --num_machines 1 train.py"};
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++)
        ck_assert_uint_eq(find(lines[i]).variables, VARIABLES_RANKS | VARIABLES_NODE);
}
END_TEST

START_TEST(frameworks_that_set_ranks_are_given_none)
{
    scratch_file("jobs/train.py", "import os\nfrom project.fit import run\n");
    scratch_file("jobs/project/fit.py", "import lightning as L\nL.Trainer()\n");
    scratch_file("seeded.py", "from lightning import seed_everything\n");
    ck_assert_uint_eq(find("python jobs/train.py").variables, ALL_VARIABLES & ~VARIABLES_RANKS);
    scratch_file("moves.sh", "cd jobs\npython train.py\n");
    scratch_file("jobs/follows.sh", "cd $(dirname $0)\npython train.py\n");
    ck_assert_uint_eq(find("sh moves.sh").variables, ALL_VARIABLES & ~VARIABLES_RANKS);
    ck_assert_uint_eq(find("sh jobs/follows.sh").variables, ALL_VARIABLES & ~VARIABLES_RANKS);
    ck_assert_uint_eq(find("accelerate launch --machine_rank 0 a.py").variables,
                      ALL_VARIABLES & ~VARIABLES_STATIC);
    ck_assert_uint_eq(find("python seeded.py").variables, ALL_VARIABLES);
    step.tasks = 8;
    ck_assert_uint_eq(find("python jobs/train.py").variables, VARIABLES_RANKS | VARIABLES_NODE);
    ck_assert_uint_eq(find("python -u -m submitit.core._submit logs").variables, 0);
}
END_TEST

START_TEST(a_site_default_orders_only_what_cannot_be_tensorflow)
{
    static const char *const ordered[] = {"solver", "python plain.py", "sh in-conda.sh torch.py",
                                          "apptainer exec a.sif python torch.py"};
    static const char *const kept[] = {"python tf.py",        "sh in-conda.sh plain.py",
                                       "apptainer run a.sif", "/only/on/nodes",
                                       "python hosts.py",     "solver gpu1,gpu2,gpu3,gpu4",
                                       "solver list.txt",     "sh -c me=${hosts[$SLURM_NODEID]}"};
    scratch_file("list.txt", "gpu1\ngpu2\ngpu3\ngpu4\n");
    scratch_file("plain.py", "import library\n");
    scratch_file("torch.py", "import torch\n");
    scratch_file("tf.py", "import tensorflow\n");
    scratch_file("hosts.py", "expand(env['SLURM_STEP_NODELIST'])[env['SLURM_PROCID']]\n");
    scratch_file("in-conda.sh", "conda run python \"$1\"\n");
    step.flagged = false;
    for (size_t i = 0; i < ARRAY_LENGTH(ordered); i++)
        ck_assert_msg(!find(ordered[i]).keep_order && !find(ordered[i]).variables, "%s",
                      ordered[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(kept); i++)
        ck_assert_msg(find(kept[i]).keep_order, "%s", kept[i]);
    scratch_file("env/lib/python3.12/site-packages/tensorflow/__init__.py", "");
    ck_assert(find("python plain.py").keep_order && !find("python torch.py").keep_order);
    step.names_mpi = true;
    ck_assert(!find("apptainer run a.sif").keep_order);
}
END_TEST

START_TEST(apptainers_options_are_told_from_the_programs)
{
    static const char *const lines[][2] = {
        {"solver --apptainer-like", ""},
        {"apptainer exec --nv a.sif sh -e job", "a"},
        {"apptainer -s exec -B /data -e a.sif solver", "ac"},
        {"singularity run --cleanenv folder", "asc"},
        {"apptainer exec --compat a.sif solver", "acl"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        struct frameworks found = find(lines[i][0]);
        ck_assert_str_eq(found.apptainer, lines[i][1]);
    }
}
END_TEST

START_TEST(a_pipe_among_the_arguments_is_not_opened)
{
    ck_assert_int_eq(mkfifo(scratch_file("input.py", NULL), 0600), 0);
    ck_assert_uint_eq(find("python input.py").variables, ALL_VARIABLES);
}
END_TEST

UNIT_SUITE("frameworks", launch_lines_that_can_take_the_order_keep_it,
           those_that_cannot_are_told_why, separate_torchruns_get_no_node_rank,
           frameworks_that_set_ranks_are_given_none,
           a_site_default_orders_only_what_cannot_be_tensorflow,
           apptainers_options_are_told_from_the_programs, a_pipe_among_the_arguments_is_not_opened)
