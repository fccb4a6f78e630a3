"""Time in MPI is waiting, whoever runs the call, and messages are counted."""

import pytest
from commands import diagnosis_of, run
from trials import PREFIX, culprit_of

LAUNCH = {"openmpi": "--mpi=pmix", "mpich": "--mpi=pmi2"}


def record(cluster, programs, path, mpi, *words):
    srun = ["srun", "--nodes=4", LAUNCH[mpi], f"--coll-topo=report={path}"]
    cluster.run([*srun, programs.mpi_job(mpi), *words])
    return diagnosis_of(path)


@pytest.mark.parametrize("mode", ["sendrecv", "messages", "overlap", "large", "poll", "listener"])
@pytest.mark.heavy
def test_only_the_late_rank_is_blamed(cluster, programs, tmp_path, mode):
    report = record(cluster, programs, tmp_path / "report.json", "openmpi", mode, 2)
    assert list(map(culprit_of, report["stragglers"])) == [("late", 2)]
    assert report["elapsed_seconds"] > 15 * 0.104


@pytest.mark.parametrize("mpi", LAUNCH)
def test_messages_are_counted_by_job_wide_rank(cluster, programs, tmp_path, mpi):
    report = record(cluster, programs, tmp_path / "report.json", mpi, "pattern")
    assert [rank["sent"] for rank in report["ranks"]] == [[[peer, 15000]] for peer in (1, 2, 3, 0)]


def test_a_job_without_collectives_reports_without_slurm(programs, tmp_path):
    env = {"COLL_TOPO_REPORT": tmp_path / "r.json", "LD_PRELOAD": PREFIX / "lib/libcolltopo-mpi.so"}
    run(
        "mpiexec.mpich", "-launcher", "fork", "-n", 2, programs.mpi_job("mpich"), "pattern", env=env
    )
    report = diagnosis_of(tmp_path / "r.json")
    assert [rank["sent"] for rank in report["ranks"]] == [[[1, 15000]], [[0, 15000]]]
