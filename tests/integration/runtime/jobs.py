"""Two ways to start ranks: on loopback with made-up hosts, and on the test fabric."""

import contextlib
import os
import select
import signal
import subprocess
import time
from pathlib import Path

PROGRAMS = Path(os.environ.get("CT_PROGRAMS", os.environ["CT_BUILD"])) / "tests/integration/runtime"
MATRIX = PROGRAMS / "matrix"
SCENARIOS = PROGRAMS / "scenarios"
SURVIVOR = PROGRAMS / "survivor"
TRANSPORT = os.environ.get("CT_TRANSPORT", "tcp")

# Rank r is on the host that the r-th letter of the layout names. Hosts a and c share a leaf.
LOCATION = r"""host=${LAYOUT:COLL_TOPO_RANK:1}; printf -v code %d "'$host"
export COLL_TOPO_PLAN="{\"version\":1,\"host\":\"$host\",\"leaf\":$((code % 2))}"
eval "$BEFORE"; exec "$@" """


def run_local(layout, *command, env=None, before="", check=True, timeout=120):
    """`before` is shell code for each rank."""
    launch = ["coll-topo", "run", "-n", str(len(layout)), "--", "bash", "-c", LOCATION, "location"]
    variables = {"LAYOUT": layout, "BEFORE": before, "COLL_TOPO_NICS": "lo"}
    variables |= {"COLL_TOPO_TRANSPORT": TRANSPORT} | (env or {})
    result = subprocess.run(
        [*launch, *map(str, command)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not (check and result.returncode), result.stdout + result.stderr
    assert "Sanitizer" not in result.stderr and "WRONG" not in result.stderr, result.stderr
    return result


class FabricJob:
    """Ranks on the hosts of a Cluster, started without Slurm so that each can be signalled."""

    def __init__(self, cluster, hosts, *command, env=None):
        self.server = cluster.start(["coll-topo", "rendezvous", f"--ranks={len(hosts)}"])
        shared = dict(self.server.stdout.readline().strip().split("=") for _ in range(2))
        shared |= {"COLL_TOPO_SIZE": len(hosts)} | (env or {})
        self.rendezvous = shared["COLL_TOPO_RENDEZVOUS"]
        self.ranks = [
            cluster.start(command, host=host, env=shared | {"COLL_TOPO_RANK": rank})
            for rank, host in enumerate(hosts)
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        for process in [*self.ranks, self.server]:
            process.__exit__(None, None, None)

    def kill(self):
        for process in [*self.ranks, self.server]:
            if process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def await_ready(self):
        for process in self.ranks:
            line = b""
            while not line.endswith(b"\n"):  # unbuffered, so that finish() gets the rest
                line += os.read(process.stdout.fileno(), 1) or b" ended\n"
            assert line.split()[0] == b"ready", line

    def await_line(self, text, timeout=30):
        """Returns what the ranks have written to stderr, up to some line with the text."""
        pipes, seen = [rank.stderr.fileno() for rank in self.ranks], b""
        while text.encode() not in seen:
            ready = select.select(pipes, [], [], timeout)[0]
            assert ready and (more := os.read(ready[0], 4096)), seen
            seen += more
        assert b"WRONG" not in seen
        return seen.decode()

    def signal(self, rank, number):
        """Returns when, on the clock that the ranks print."""
        os.killpg(self.ranks[rank].pid, number)
        return time.monotonic()

    def finish(self, but=(), timeout=60):
        """Maps each rank to its (stdout, stderr)."""
        outputs = {}
        for rank, process in enumerate(self.ranks):
            try:
                if rank not in but:
                    outputs[rank] = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                self.kill()
                said = [outputs.get(r) or p.communicate() for r, p in enumerate(self.ranks)]
                text = "".join(f"[{r}]\n{out}{errors}" for r, (out, errors) in enumerate(said))
                raise AssertionError(f"rank {rank} of {process.args} hangs:\n{text}") from None
        assert not any("WRONG" in errors for _, errors in outputs.values()), outputs
        return outputs


def failure(output):
    """The time, the culprit and the text that the matrix program printed."""
    line = next(line for line in output.splitlines() if line.startswith("failed "))
    _, when, culprit, text = line.split(" ", 3)
    return float(when), int(culprit), text


def await_traffic(cluster, job, rails):
    """Until n2 has sent 4 MiB more on each rail, with all ranks alive."""

    def sent():
        counters = cluster.bytes_sent()
        return [counters["n2", rail] for rail in rails]

    before, limit = sent(), time.monotonic() + 30
    while min(now - then for now, then in zip(sent(), before, strict=True)) < 4 << 20:
        assert time.monotonic() < limit and all(rank.poll() is None for rank in job.ranks)
        time.sleep(0.2)
