"""The whole path on a pretend GPU cluster: NVML is the stand-in, and hwloc reads a file.

Odd and even hosts are two NVLink domains. Each host has two sides, each with one real CPU, a GPU
and an HCA. Side 0 is cabled to rail 0, except on n4, whose cables are crossed.
"""

import os
from collections import Counter
from pathlib import Path

import pytest
from steps import environments, our_lines
from support.cluster import Cluster

HOSTS = range(1, 7)
MISCABLED = 4
NVML = Path(os.environ["CT_BUILD"]) / "tests/support/nvml/.libs"
# Side 0 has the second CPU, so that Slurm's own binding cannot pass for ours.
CPU_OF_SIDE = sorted(os.sched_getaffinity(0))[1::-1]


def guid(host, side):
    return 0xA000 + 16 * host + side


def rail_of(host, side):
    return 1 - side if host == MISCABLED else side


def bitmap(*bits):
    digits = f"{sum(1 << bit for bit in bits):_x}".replace("_", "")
    digits = digits.zfill(-(-len(digits) // 8) * 8)
    return ",".join("0x" + digits[at : at + 8] for at in range(0, len(digits), 8))


def sets(cpus, nodes):
    cpus, nodes = bitmap(*cpus), bitmap(*nodes)
    return f'cpuset="{cpus}" complete_cpuset="{cpus}" nodeset="{nodes}" complete_nodeset="{nodes}"'


def side_xml(host, side):
    bus, cpu = f"{side + 1}0", CPU_OF_SIDE[side]
    numa = 1 - side
    where = sets([cpu], [numa])
    return f"""<object type="Package" os_index="{numa}" {where}>
      <object type="NUMANode" os_index="{numa}" {where} local_memory="1073741824"/>
      <object type="Core" os_index="{cpu}" {where}>
        <object type="PU" os_index="{cpu}" {where}/></object>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[{bus}-{bus}]">
        <object type="PCIDev" pci_busid="0000:{bus}:00.0"
                pci_type="0302 [10de:2330] [10de:16c1] a1" pci_link_speed="0"/>
        <object type="PCIDev" pci_busid="0000:{bus}:01.0"
                pci_type="0207 [15b3:1021] [15b3:0041] 00" pci_link_speed="0">
          <object type="OSDev" name="mlx5_{side}" osdev_type="3">
            <info name="Port1State" value="4"/>
            <info name="Port1GID0" value="fe80:0000:0000:0000:0000:0000:0000:{guid(host, side):x}"/>
          </object></object></object></object>"""


def hwloc_xml(host):
    allowed = f'allowed_cpuset="{bitmap(*CPU_OF_SIDE)}" allowed_nodeset="{bitmap(0, 1)}"'
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" {sets(CPU_OF_SIDE, [0, 1])} {allowed}>
    {side_xml(host, 1)}{side_xml(host, 0)}
  </object>
</topology>
"""


def gpus(host):
    domain = f"switch=18 cluster={1 + host % 2} clique=32766"
    return "".join(
        f"bus=0000:{side + 1}0:00.0 uuid=GPU-n{host}-{side} {domain}\n" for side in (0, 1)
    )


def ibnetdiscover():
    """One leaf for each rail, so the fabric prefers no order."""
    ports = [(host, side) for host in HOSTS for side in (0, 1)]
    lines = []
    for rail in (0, 1):
        lines += [f'\nSwitch\t8 "S-{rail + 1:016x}"\t\t# "leaf{rail}" enhanced port 0 lid 1 lmc 0']
        lines += [
            f'[{host}]\t"H-{guid(host, side):016x}"[1]({guid(host, side):x}) '
            f'\t\t# "n{host} mlx5_{side}" lid 2 4xNDR'
            for host, side in ports
            if rail_of(host, side) == rail
        ]
    for host, side in ports:
        rail = rail_of(host, side)
        lines += [
            f'\nCa\t1 "H-{guid(host, side):016x}"\t\t# "n{host} mlx5_{side}"',
            f'[1]({guid(host, side):x}) \t"S-{rail + 1:016x}"[{host}]'
            f'\t\t# lid 2 lmc 0 "leaf{rail}" lid 1 4xNDR',
        ]
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Runs two tasks on each host, and returns their environments."""
    folder = tmp_path_factory.mktemp("gpu")
    (folder / "fabric").write_text(ibnetdiscover())
    (folder / "policy.json").write_text('{"version": 1, "fabric": "fabric"}')
    hardware = {
        "LD_LIBRARY_PATH": NVML,
        "NVML_STANDIN": folder / "%h.gpus",
        "HWLOC_XMLFILE": "/dev/shm/hwloc.xml",  # each host has a /dev/shm of its own
    }
    # Slurm is told of twice the CPUs, so that two steps can each have both sides.
    with Cluster(
        *("--hosts", len(HOSTS), "--rate", "none", "--gpus", 2, "--cpus", 2 * os.cpu_count()),
        *("--topology", "none", "--policy", folder / "policy.json"),
        *("--conf", "TaskPlugin=task/affinity"),
    ) as cluster:
        for host in HOSTS:
            (folder / f"n{host}.gpus").write_text(gpus(host))
            cluster.run("cat >/dev/shm/hwloc.xml", host=f"n{host}", input=hwloc_xml(host))

        def run(options, gpu_option="--gpus-per-node=2", **env):
            srun = f"srun -N6 --ntasks-per-node=2 {gpu_option} --exclusive {options}"
            return environments(cluster, srun, env=hardware | env)

        run.script = lambda script: cluster.run(["sh", "-ec", script], env=hardware, cwd=folder)
        run.warnings = lambda options: our_lines(
            cluster.run(f"srun -N6 --gpus-per-node=2 {options} true", env=hardware)
        )
        yield run


def placement(task):
    names = ("RANK", "SLURM_PROCID", "SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES", "cpus")
    return (*(task[name] for name in names), task["NCCL_IB_HCA"])


def test_every_task_gets_its_rank_gpus_cpus_and_hcas(launch):
    expected = []
    for host in (1, 3, 5, 2, 4, 6):
        sides = (1, 0) if host == MISCABLED else (0, 1)  # in the order of their rails
        gpu_list = ",".join(map(str, sides))
        hcas = "=" + ",".join(f"mlx5_{side}:1" for side in sides)
        for side in sides:
            rank = str(len(expected))
            expected.append((rank, rank, f"n{host}", gpu_list, str(CPU_OF_SIDE[side]), hcas))
    assert list(map(placement, launch("--coll-topo=tp=6,dp=2"))) == expected


@pytest.mark.parametrize("options", ["--cpu-bind=none", "--cpu-bind=map_cpu:0,1"])
def test_the_users_cpu_binding_wins(launch, options):
    def cpus(tasks):
        return {(task["SLURMD_NODENAME"], task["SLURM_LOCALID"]): task["cpus"] for task in tasks}

    assert cpus(launch(f"{options} --coll-topo=tp=6")) == cpus(launch(options))


def test_the_users_gpu_binding_wins(launch):
    tasks = launch("--gpu-bind=map_gpu:1,0 --coll-topo=tp=6")
    assert [task["CUDA_VISIBLE_DEVICES"] for task in tasks] == ["1", "0"] * 6


def test_the_users_hcas_win(launch):
    assert {task["NCCL_IB_HCA"] for task in launch("--coll-topo", NCCL_IB_HCA="mine")} == {"mine"}


def test_binding_survives_a_cpu_count_for_each_task(launch):
    tasks = launch("-c1 --coll-topo=tp=6")
    assert tasks[8]["CUDA_VISIBLE_DEVICES"] == "1,0"


def test_gpus_may_be_counted_for_the_whole_job(launch):
    tasks = launch("--coll-topo=tp=6", gpu_option="--gpus=12")
    assert tasks[8]["CUDA_VISIBLE_DEVICES"] == "1,0"


def test_a_shape_may_count_gpus(launch):
    assert launch.warnings("--ntasks-per-node=1 --coll-topo=tp=6,dp=2") == []


def test_a_tensor_group_that_must_straddle_earns_a_warning(launch):
    assert "straddle" in launch.warnings("--ntasks-per-node=2 --coll-topo=tp=4,dp=3")[0]


def test_gpus_whose_order_stands_keep_slurms_variables(launch):
    tasks = launch("--coll-topo=tp=6")
    changed = {task["SLURMD_NODENAME"] for task in tasks if "CUDA_DEVICE_ORDER" in task}
    assert changed == {f"n{MISCABLED}"}


def test_the_second_part_of_a_distribution_still_binds_the_cpus(launch):
    plain, planned = launch("-m block:block"), launch("-m block:block --coll-topo=tp=6")
    assert [task["SLURMD_NODENAME"] for task in planned[::2]] == "n1 n3 n5 n2 n4 n6".split()
    assert [task["cpus"] for task in planned] == [task["cpus"] for task in plain]


def test_steps_that_share_a_host_are_each_bound_to_what_they_have(launch):
    # Neither step can end before the other has started.
    result = launch.script(
        f"""cat >task <<'END'
touch started$1; until [ -e started1 ] && [ -e started2 ]; do sleep 0.02; done
echo $SLURM_LOCALID $CUDA_VISIBLE_DEVICES $(taskset -pc $$ | cut -d: -f2)
END
step='srun -N6 -n12 -c{os.cpu_count() // 2} --exact --mem=100 --gpus-per-node=1 sh task'
salloc -Q -N6 --exclusive --gpus-per-node=2 --coll-topo sh -c "$step 1 & $step 2; wait"
"""
    )
    tasks = Counter(tuple(map(int, line.split())) for line in result.stdout.splitlines())
    assert not our_lines(result)
    # A step's first task gets the CPU beside its one GPU, and the second gets the other.
    assert tasks == {(task, gpu, CPU_OF_SIDE[gpu ^ task]): 6 for task in (0, 1) for gpu in (0, 1)}


def test_a_later_step_with_fewer_gpus_is_planned_for_those(launch):
    result = launch.script(
        """cat >job <<'END'
srun -n12 --coll-topo=tp=6,dp=2 true
srun -n6 --gpus-per-node=1 --coll-topo=tp=3,dp=2 printenv CUDA_VISIBLE_DEVICES
srun -n6 --gpus-per-node=1 --coll-topo=tp=6,dp=2 true || echo refused >&2
END
salloc -Q -N6 --exclusive --gres=gpu:2 sh job"""
    )
    assert result.stdout.split() == ["0"] * 6
    assert "6 tasks" in result.stderr and "refused" in result.stderr


def test_tasks_on_mig_instances_are_bound_near_their_gpus(tmp_path):
    """Slurm is told of no GPUs, so that it leaves the list alone."""
    (tmp_path / "hwloc.xml").write_text(hwloc_xml(1))
    hardware = {
        "LD_LIBRARY_PATH": NVML,
        "NVML_STANDIN": gpus(1),
        "HWLOC_XMLFILE": tmp_path / "hwloc.xml",
    }
    with Cluster("--hosts", 1, "--rate", "none", "--cpus", os.cpu_count()) as cluster:
        for instances, sides in ("MIG-1-a,MIG-0-a", (1, 0)), ("MIG-GPU-n1-0/1/0,MIG-1-b", (0, 1)):
            env = hardware | {"CUDA_VISIBLE_DEVICES": instances}
            tasks = environments(cluster, "srun -n2 --exclusive --coll-topo", env=env)
            assert [task["cpus"] for task in tasks] == [str(CPU_OF_SIDE[side]) for side in sides]
            assert {task["CUDA_VISIBLE_DEVICES"] for task in tasks} == {instances}


def test_tasks_without_gpus_fill_the_numa_nodes(launch):
    tasks = launch("--coll-topo", gpu_option="--gres=none")
    assert [task["cpus"] for task in tasks] == [str(CPU_OF_SIDE[side]) for side in (1, 0)] * 6
    assert not any("UCX_NET_DEVICES" in task for task in tasks)  # the rails are not joined
