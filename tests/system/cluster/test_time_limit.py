"""Slurm looks at time limits every 30 s, so the suite runs this file beside the others."""

from steps import job_record
from support.cluster import Cluster

SCENARIO = """
for flag in --quiet --coll-topo; do
    (srun -N4 -J "job$flag" $flag sh -c "touch started$flag; exec sleep 100"; echo $?) &
    until [ -e started$flag ]; do sleep 0.05; done
done
for job in $(squeue --noheader --format=%i); do scontrol update JobId=$job EndTime=now+2; done
wait
"""


def test_a_time_limit_ends_the_job_as_it_ends_any(tmp_path):
    with Cluster("--hosts", 4, "--rate", "none") as cluster:
        result = cluster.run(SCENARIO, cwd=tmp_path, timeout=120)
        records = [job_record(cluster, name) for name in ("job--quiet", "job--coll-topo")]
    assert result.stdout.split() == ["143", "143"]
    assert [record["JobState"] for record in records] == ["TIMEOUT", "TIMEOUT"]
