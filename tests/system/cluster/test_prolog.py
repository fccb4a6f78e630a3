"""Without PrologFlags=Alloc, the first launch on a host runs the job's prolog."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.cluster import Cluster

# What differs from job to job, and the flag itself.
VARYING = re.compile(r"^\w*(JOB_?ID|SLUID|_TIME|coll_topo\w*)=")


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[Cluster, Path]]:
    folder = tmp_path_factory.mktemp("prolog")
    source = Path(__file__).with_name("site_plugin.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "site.so", source], check=True)
    scripts = {
        "prolog": f"/usr/bin/env >{folder}/seen-$SLURMD_NODENAME",
        "task-prolog": f"echo $SLURM_STEP_ID $SITE_TASK >>{folder}/tasks",
    }
    for name, text in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    with Cluster(
        *("--hosts", 4, "--rate", "none"),
        *("--conf", f"Prolog={folder}/prolog", "--conf", f"TaskProlog={folder}/task-prolog"),
    ) as cluster:
        cluster.run(f"echo optional {folder}/site.so >>/run/cluster/plugstack.conf")
        yield cluster, folder


def seen_by_prologs(site: tuple[Cluster, Path], command: str) -> dict[str, set[str]]:
    cluster, folder = site
    cluster.wait_until_idle()
    for path in *folder.glob("seen-*"), folder / "tasks":
        path.unlink(missing_ok=True)
    cluster.run(command, cwd=folder)
    return {
        path.name: {line for line in path.read_text().splitlines() if not VARYING.match(line)}
        for path in folder.glob("seen-*")
    }


@pytest.mark.parametrize(
    "command",
    [
        "srun -N4 {flag} --site-mode=fast true",
        "srun -N4 {flag} --site-mode=fast --chdir=/usr true",
        "salloc -N4 --site-mode=fast {flag} srun true",
        "salloc -N4 {flag} sh -c 'srun -N2 true; srun --site-mode=fast true'",
    ],
)
def test_prologs_see_what_they_see_under_plain_srun(
    site: tuple[Cluster, Path], command: str
) -> None:
    plain = seen_by_prologs(site, command.format(flag=""))
    assert "SPANK__SLURM_SPANK_OPTION_site_site_mode=fast" in plain["seen-n4"]
    assert seen_by_prologs(site, command.format(flag="--coll-topo")) == plain


def test_the_probe_itself_gets_no_plugins_option(site: tuple[Cluster, Path]) -> None:
    seen_by_prologs(site, "srun --coll-topo --site-mode=fast true")
    assert (site[1] / "tasks").read_text() == "1\n0 yes\n"
