import json

import pytest
from steps import (
    SLURM_ORDER,
    SLURM_SORTS_BY_LEAF,
    WHERE,
    assert_leaf_order,
    environments,
    host_order,
    our_lines,
)
from support.cluster import Cluster

UNCHANGED = ["n1", "n3", "n2", "n4"] if SLURM_SORTS_BY_LEAF else SLURM_ORDER[:4]


class Site(Cluster):
    def __init__(self, folder, *options):
        self.policy_file = folder / "policy.json"
        self.policy_file.write_text("{ not JSON")  # the daemons must start even so
        super().__init__(
            *("--hosts", 4, "--rate", "none", "--policy", self.policy_file),
            *("--conf", "PartitionName=other Nodes=ALL", *options),
        )

    def set_policy(self, **keys):
        self.wait_until_idle()
        self.policy_file.write_text(json.dumps({"version": 1, **keys}))

    def order(self, options=""):
        return host_order(self.run(f"srun -N4 {options} {WHERE}").stdout)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="module")
def bare_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("bare"), "--topology", "none") as site:
        yield site


@pytest.mark.parametrize("text", ["{ not JSON", '{"version": 1,\n"mdoe": "on"}', None])
def test_a_broken_policy_stops_no_job(site, text):
    if text:
        site.policy_file.write_text(text)
    else:
        site.policy_file.unlink(missing_ok=True)
    plain = site.run(f"srun -N4 {WHERE}")
    assert host_order(plain.stdout) == UNCHANGED and "coll-topo" not in plain.stderr
    flagged = site.run(f"srun -N4 --coll-topo {WHERE}")
    assert_leaf_order(flagged.stdout)
    assert len(our_lines(flagged)) == 1 and "policy.json" in flagged.stderr


def test_off(site):
    site.set_policy(mode="off")
    result = site.run(f"srun -N4 --coll-topo {WHERE}")
    assert host_order(result.stdout) == UNCHANGED and "policy" in result.stderr


def test_on_by_default_in_one_partition_with_an_opt_out(site):
    site.set_policy(partitions={"other": {"mode": "on"}})
    assert site.order() == UNCHANGED
    assert site.order("-p other") == ["n1", "n3", "n2", "n4"]
    assert "COLL_TOPO_RANK" in environments(site, "srun -p other")[0]
    assert "COLL_TOPO_RANK" not in environments(site, "srun -p other --coll-topo=off")[0]
    assert site.order("-p other --coll-topo=off") == UNCHANGED
    assert_leaf_order(site.run(f"salloc -p other -N4 srun {WHERE}").stdout)


def test_on_by_default_injects_only_if_policy_says_so(site):
    site.set_policy(mode="on")
    task = environments(site, "srun -N2")[1]
    assert task["COLL_TOPO_RANK"] == "1" and "libcolltopo-mpi" in task["LD_PRELOAD"]
    site.set_policy(mode="on", inject="none")
    assert "LD_PRELOAD" not in environments(site, "srun -N2")[1]


@pytest.mark.parametrize(
    ("policy", "flag"),
    [
        ({"mode": "on"}, ""),
        ({"mode": "on", "locked": ["mode"]}, "--coll-topo=off"),
        ({"env": "none"}, "--coll-topo=inject=none"),
        ({}, "--coll-topo=env=none,inject=none"),
    ],
)
def test_steps_that_get_none_of_the_frameworks_variables(site, policy, flag):
    site.set_policy()
    plain = environments(site, "srun -N4")[1]
    site.set_policy(**policy)
    task = environments(site, f"srun -N4 {flag}")[1]
    added = {name for name in task.keys() - plain.keys() if "COLL_TOPO" not in name.upper()}
    for_the_adapter = set() if "inject=none" in flag else {"LD_PRELOAD", "ASAN_OPTIONS"}
    assert task["SLURMD_NODENAME"] == "n3" and added <= for_the_adapter


def test_a_site_default_says_nothing_to_those_who_gave_no_flag(bare_site):
    bare_site.set_policy(mode="on", fabric="missing.json")
    assert bare_site.run("srun -N4 true").stderr == ""


def test_a_site_default_probes_no_host_for_a_small_job(site):
    site.set_policy(mode="on")
    show = "srun sh -c 'echo $SLURM_STEP_ID $COLL_TOPO_SIZE'"
    assert site.run(["salloc", "-Q", "sh", "-c", f"{show}; {show}"]).stdout == "0 1\n1 1\n"


def test_a_site_default_keeps_slurms_order_for_a_reader_of_the_node_list(site):
    site.set_policy(mode="on")
    task = "sh -c ': $SLURM_STEP_NODELIST; echo $SLURM_PROCID $SLURMD_NODENAME'"
    assert host_order(site.run(f"srun -N4 {task}").stdout) == UNCHANGED


def test_site_environment_stays_text(site):
    value = "a b;$(false) 'c'=d"
    site.set_policy(environment={"SITE_VALUE": value, "SITE_DEFAULT": "site"})
    task = environments(site, "srun --coll-topo", env={"SITE_DEFAULT": "mine"})[0]
    assert (task["SITE_VALUE"], task["SITE_DEFAULT"]) == (value, "mine")


@pytest.mark.parametrize(
    ("submit", "switches"),
    [
        ("srun --coll-topo", "Switches=1@00:01:30"),
        ("salloc --coll-topo", "Switches=1@00:01:30"),
        ("srun --coll-topo --switches=2@2", "Switches=2@00:02:00"),
        ("srun --coll-topo -p other", None),
        ("srun", None),
    ],
)
def test_the_limit_on_leaves_becomes_a_switch_request(site, submit, switches):
    site.set_policy(partitions={"main": {"max_leaves": 1, "max_leaves_wait": 90}})
    words = site.run(f"{submit} sh -c 'scontrol show job $SLURM_JOB_ID'").stdout.split()
    assert next((word for word in words if word.startswith("Switches=")), None) == switches


def test_a_batch_job_gets_the_switch_request(site, tmp_path):
    site.set_policy(max_leaves=1)
    (tmp_path / "job").write_text("#!/bin/sh\n#SBATCH --coll-topo --hold\n")
    job = site.run(f"sbatch --parsable {tmp_path}/job").stdout.strip()
    assert "Switches=1@" in site.run(f"scontrol show job {job}; scancel {job}").stdout


def test_missing_topology_can_be_refused(bare_site):
    bare_site.set_policy(missing_topology="refuse")
    result = bare_site.run("srun -N4 --coll-topo echo ran", check=False)
    assert (result.returncode, result.stdout) == (1, "") and "topology" in result.stderr
    assert bare_site.order() == SLURM_ORDER[:4]


def test_a_fabric_file_stands_in_for_slurms_topology(bare_site):
    blocks = bare_site.policy_file.with_name("blocks.conf")
    blocks.write_text("BlockName=a Nodes=n1,n3\nBlockName=b Nodes=n2,n4\n")
    bare_site.set_policy(fabric="blocks.conf")
    assert bare_site.order("--coll-topo")[:2] == ["n1", "n3"]
