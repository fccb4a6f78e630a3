import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from support.batch import BY_NAME, PLANNED, Site, hosts_by_rank

JOBS = Path(__file__).with_name("jobs")
BOTH_WAYS = pytest.mark.parametrize(
    ("flag", "order"), [("", BY_NAME), ("--coll-topo", PLANNED)], ids=["plain", "flagged"]
)

Submit = Callable[..., str]


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    with Site(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def submit(site: Site, tmp_path: Path) -> Submit:
    return lambda command, **options: site.submit(JOBS, tmp_path, command, **options)


def test_one_task_for_each_rank(submit: Submit) -> None:
    assert hosts_by_rank(submit("sbatch --coll-topo direct.sbatch")) == PLANNED


@BOTH_WAYS
@pytest.mark.parametrize("job", ["torchrun-static", "accelerate", "lightning", "deepspeed-nodes"])
def test_a_batch_script(submit: Submit, job: str, flag: str, order: list[str]) -> None:
    log = submit(f"sbatch {flag} {job}.sbatch")
    assert hosts_by_rank(log) == order and "coll-topo:" not in log


@BOTH_WAYS
def test_a_c10d_rendezvous(submit: Submit, flag: str, order: list[str]) -> None:
    assert hosts_by_rank(submit(f"sbatch {flag} torchrun-c10d.sbatch")) == order


def test_a_c10d_rendezvous_in_a_script_keeps_the_order_after_a_restart(submit: Submit) -> None:
    log = submit("sbatch --coll-topo torchrun-restart.sbatch")
    last = {host: rank for rank, host in re.findall(r"^again (\d) (n\d)", log, re.MULTILINE)}
    assert sorted(last, key=last.__getitem__) == PLANNED, log


def test_any_node_can_lead_a_c10d_rendezvous(submit: Submit) -> None:
    log = submit("sbatch --coll-topo torchrun-pairs.sbatch")
    found = sorted(re.findall(r"rank (\d) of 2 on (n\d) has 1", log))
    assert found == [("0", "n1"), ("0", "n2"), ("1", "n3"), ("1", "n4")], log


@pytest.mark.parametrize(("flag", "mode"), [("", "on"), ("--coll-topo=env=none", "opt-in")])
def test_the_tasks_of_a_sweep_stay_apart(submit: Submit, flag: str, mode: str) -> None:
    log = submit(f"sbatch {flag} sweep.sbatch", mode=mode)
    assert sorted(re.findall(r"seed (\d) runs alone", log)) == ["0", "1"], log


@pytest.mark.parametrize("flag", ["", "--coll-topo"])
def test_lightning_outside_its_slurm_mode_starts_its_workers(submit: Submit, flag: str) -> None:
    assert hosts_by_rank(submit(f"sbatch {flag} lightning-spawns.sbatch")) == ["n1", "n1"]


@BOTH_WAYS
def test_submitit(submit: Submit, tmp_path: Path, flag: str, order: list[str]) -> None:
    submit(f"PYTHONPATH=$PWD python submitted.py {flag}")
    logs = "".join(path.read_text() for path in tmp_path.glob("logs/*_log.*"))
    assert hosts_by_rank(logs) == order


@BOTH_WAYS
def test_deepspeeds_slurm_launcher(submit: Submit, flag: str, order: list[str]) -> None:
    command = f"SLURM_RANKS={'' if flag else 1} sbatch {flag} deepspeed-slurm.sbatch"
    assert hosts_by_rank(submit(command)) == order


def test_torchrun_starts_where_the_hosts_own_names_do_not_resolve(tmp_path: Path) -> None:
    with Site(tmp_path) as site:
        for host in "n1", "n2":
            site.control("on", host, "hostname", f"private-{host}")
        srun = "GLOO_SOCKET_IFNAME=mgmt srun -w n1,n2 --coll-topo torchrun --nnodes 2 plain.py"
        assert hosts_by_rank(site.submit(JOBS, tmp_path, srun)) == ["n1", "n2"]
