"""Runs the batch scripts of frameworks on four hosts, of which the odd and the even are leaves."""

import json
import os
import re
import shutil
from pathlib import Path

from support.cluster import Cluster

BY_NAME = ["n1", "n2", "n3", "n4"]
PLANNED = ["n1", "n3", "n2", "n4"]


class Site(Cluster):
    def __init__(self, folder: Path) -> None:
        self.policy = folder / "policy.json"
        super().__init__("--hosts", 4, "--rate", "none", "--policy", self.policy)
        self.environment |= {
            "PATH": f"{os.environ['CT_FRAMEWORKS']}/bin:{self.environment['PATH']}",
            "OMP_NUM_THREADS": "1",
        }
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def submit(
        self, jobs: Path, folder: Path, command: str, mode: str = "opt-in", timeout: int = 300
    ) -> str:
        """Runs `command` in a copy of `jobs`, and returns all that the job has printed."""
        self.policy.write_text(json.dumps({"mode": mode}))
        shutil.copytree(jobs, folder, dirs_exist_ok=True)
        wait = 'while [ "$(squeue -h)" ]; do sleep 0.2; done'
        result = self.run(f"{command} && {wait}", cwd=folder, timeout=timeout)
        return result.stdout + "".join(path.read_text() for path in folder.glob("slurm-*.out"))


def hosts_by_rank(log: str) -> list[str]:
    """From lines of "rank R of N on HOST has SUM", where the ranks have summed their numbers."""
    rows = sorted(re.findall(r"rank (\d) of (\d) on (n\d) has (\d+)", log))
    size = len(rows)
    expected = [(str(rank), str(size), str(sum(range(size)))) for rank in range(size)]
    assert rows and [(rank, count, total) for rank, count, _, total in rows] == expected, log
    return [host for _, _, host, _ in rows]
