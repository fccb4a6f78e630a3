"""What a site gets from every job, whatever it runs on."""

import json
import os

import pytest
from commands import diagnosis_of, run
from prometheus_client.parser import text_string_to_metric_families
from support.cluster import Cluster
from trials import SOURCE

# As Gloo does, it finds its peer by the host's name, which is on the management network.
UNSEEN = """
import os, socket, time
if os.environ["SLURM_PROCID"] == "0":
    peer = socket.create_server(("", 4000)).accept()[0]
    while peer.recv(1 << 20): pass
else:
    while (peer := socket.socket()).connect_ex((os.environ["MASTER_ADDR"], 4000)): time.sleep(0.05)
    peer.sendall(bytes(10**7))
"""


def test_a_job_that_is_not_seen_gets_its_counters(cluster, tmp_path):
    path = tmp_path / "report.json"
    cluster.run(["srun", "-N2", f"--coll-topo=report={path}", "/usr/bin/python3", "-c", UNSEEN])
    report = diagnosis_of(path)
    assert (report["state"], report["ranks"], report["stragglers"]) == ("finished", [], [])
    sent = [nic["sent"] for host in report["hosts"] for nic in host["nics"] if nic["nic"] == "mgmt"]
    assert len(sent) == 2 and max(sent) == pytest.approx(10**7, rel=0.1)
    words = " ".join(run("coll-topo", "report", path).stdout.split())
    assert "No rank was seen" in words and "used only the management network" in words


def test_a_failed_task_fails_the_report(cluster, tmp_path):
    path = tmp_path / "report.json"
    assert (
        cluster.run(f"srun --coll-topo=report={path} sh -c 'exit 3'", check=False).returncode == 3
    )
    report = diagnosis_of(path)
    assert report["state"] == "failed" and "exited with status 3" in report["failure"]


def test_the_variable_starts_a_collector(cluster, tmp_path):
    cluster.run("env COLL_TOPO_REPORT=r.json srun -N2 --coll-topo true", cwd=tmp_path)
    assert len(diagnosis_of(tmp_path / "r.json")["hosts"]) == 2


def test_a_descriptor_is_left_to_the_ranks(cluster, tmp_path):
    step = "srun --coll-topo=report=/proc/self/fd/2 echo hi"
    cluster.run(["sh", "-c", f"(echo before; {step}; echo after) >out 2>&1"], cwd=tmp_path)
    assert (tmp_path / "out").read_text() == "before\nhi\nafter\n"


def test_a_step_without_ranks_keeps_its_jobs_report(cluster, job, tmp_path):
    option = f"--coll-topo=report={tmp_path}/r.json"
    cluster.run(["salloc", "-N2", option, "sh", "-c", f"srun {job} -n 2 -c 1; srun -N1 -n1 true"])
    assert len(diagnosis_of(tmp_path / "r.json")["ranks"]) == 2
    cluster.run(["srun", option, "true"])
    assert diagnosis_of(tmp_path / "r.json")["ranks"] == []


@pytest.mark.parametrize(
    "script, cause",
    [
        ("kill -KILL $$", "tasks on 3 hosts were killed"),
        ("[ $SLURM_PROCID = 1 ] || kill -KILL $$; sleep 0.3; exit 3", "exited with status 3"),
        ("[ $SLURM_PROCID != 1 ] || kill -USR1 $$", "was ended by signal 10"),
        ("kill -TERM $$", "cancelled"),
    ],
)
def test_a_host_whose_task_was_only_killed_is_not_the_cause(cluster, tmp_path, script, cause):
    srun = ["srun", "-N3", "--kill-on-bad-exit=0", f"--coll-topo=report={tmp_path}/r.json"]
    cluster.run([*srun, "sh", "-c", script], check=False)
    assert cause in diagnosis_of(tmp_path / "r.json")["failure"]


def test_a_fifo_costs_one_warning(cluster, job, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    result = cluster.run(["srun", "-N2", f"--coll-topo=report={fifo}", job, "-n", 2, "-c", 1])
    (warning,) = result.stderr.splitlines()
    assert "nobody reads" in warning


def test_the_policy_records_every_placed_job(job, tmp_path):
    report = {"file": "%u-%j.%s-100%%.json", "metrics": "%j.prom"}
    (tmp_path / "policy.json").write_text(json.dumps({"mode": "on", "report": report}))
    with Cluster("--hosts", 2, "--rate", "none", "--policy", tmp_path / "policy.json") as cluster:
        user = cluster.run("id -un").stdout.strip()
        assert cluster.run(["srun", "-N2", job, "-n", 2, "-c", 1]).stderr == ""
        cluster.run(["srun", "--coll-topo=report=own.json", "true"], cwd=tmp_path)
        cluster.run(["srun", "--coll-topo=off", "true"])
    (written,) = tmp_path.glob(f"{user}-1.[01]-100%.json")
    assert len(diagnosis_of(written)["ranks"]) == 2
    assert set(os.listdir(tmp_path)) == {
        "policy.json",
        written.name,
        "own.json",
        "1.prom",
        "2.prom",
    }
    families = text_string_to_metric_families((tmp_path / "1.prom").read_text())
    samples = {sample.name: sample.value for family in families for sample in family.samples}
    assert (samples["coll_topo_running"], samples["coll_topo_operation_seconds_count"]) == (0, 2)


@pytest.mark.parametrize(
    "value, message",
    [(3, "a path, null, or"), ({"metrics": "x"}, 'needs a "file"'), ({"fiel": "x"}, '"file"?')],
)
def test_a_bad_report_key_is_explained(tmp_path, value, message):
    (tmp_path / "policy.json").write_text(json.dumps({"report": value}))
    result = run("coll-topo", "check", "--policy", tmp_path / "policy.json", status=1)
    assert message in result.stdout + result.stderr


def test_status_says_why_it_has_nothing(cluster):
    assert "no running job 99999" in cluster.run("coll-topo status 99999", check=False).stderr
    assert cluster.run("coll-topo status 1x", check=False).returncode == 2
    result = cluster.run("salloc -Q sh -c 'coll-topo status $SLURM_JOB_ID'", check=False)
    assert result.returncode == 1 and "report=FILE" in result.stderr


OTHER_USERS = """
as() { setpriv --reuid=$1 --regid=$(id -g $1) --clear-groups "${@:2}"; }
job=$(as daemon sbatch --parsable -N2 -o /dev/null --wrap 'srun --coll-topo=report=r.json sleep 4')
for try in {1..30}; do as daemon coll-topo status $job 2>/dev/null && break; sleep 0.1; done
coll-topo status $job
as nobody coll-topo status $job 2>&1
cluster on n1 setpriv --reuid=nobody coll-topo collect --ask=$job
while [ "$(squeue --noheader)" ]; do sleep 0.1; done
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a root slurmd")
def test_status_is_for_the_owner_and_root(tmp_path):
    tmp_path.chmod(0o777)
    (tmp_path / "policy.json").write_text("{}")
    helper = SOURCE / "tests/system/cluster/as-other-user"
    result = run(helper, tmp_path, OTHER_USERS, env={"CT_STAY_ROOT": 1}, status=None)
    owners, roots, strangers = result.stdout.splitlines()
    assert owners == roots and "is running" in owners and "not yours" in strangers
    assert len(diagnosis_of(tmp_path / "r.json")["hosts"]) == 2
