"""A step must be launched before its credential expires, whatever hangs meanwhile."""

from pathlib import Path

import pytest
from steps import PREFIX, our_lines
from support.cluster import Cluster


@pytest.mark.parametrize(
    ("host", "stuck", "options", "said"),
    [
        ("login", "true", "", "Slurm's order"),
        ("login", "true", "--prolog=./slow", "Slurm's order"),
        ("login", '[ "$1" = rendezvous ]', "", "no rendezvous"),
        ("n2", '[ "$2" = probe ]', "", "cannot probe n2"),
    ],
)
def test_every_fallback_launches(
    tmp_path: Path, host: str, stuck: str, options: str, said: str
) -> None:
    command = PREFIX / "bin" / "coll-topo"
    (tmp_path / "real").write_bytes(command.read_bytes())
    (tmp_path / "stuck").write_text(
        f'#!/bin/sh\n{stuck} && exec sleep 100\nexec {tmp_path}/real "$@"\n'
    )
    (tmp_path / "slow").write_text("#!/bin/sh\nsleep 6\n")
    for name in "real", "stuck", "slow":
        (tmp_path / name).chmod(0o755)
    with Cluster("--hosts", 2, "--rate", "none", "--conf", "AuthInfo=cred_expire=12") as cluster:
        cluster.control("on", host, "mount", "--bind", str(tmp_path / "stuck"), str(command))
        result = cluster.run(
            f"srun -N2 {options} --coll-topo echo ran",
            cwd=tmp_path,
            env={"COLL_TOPO_PROBE_TIMEOUT": 600},
        )
    assert result.stdout == "ran\n" * 2 and said in our_lines(result)[0]
