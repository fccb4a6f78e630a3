import os
from pathlib import Path

import pytest
from commands import run
from support.cluster import Cluster


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    program = tmp_path_factory.mktemp("job") / "job"
    prefix = os.environ["CT_PREFIX"]
    link = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lcolltopo", f"-Wl,-rpath,{prefix}/lib"]
    run("cc", "-O2", Path(__file__).with_name("job.c"), "-o", program, *link)
    return program


@pytest.fixture(scope="session")
def cluster():
    """With only two leaves, every path between them would cross both uplinks."""
    with Cluster("--leaves", 4) as cluster:
        yield cluster
