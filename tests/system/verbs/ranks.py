"""Starts a program's ranks in the guests."""

import json
import os
import shlex
from pathlib import Path

from guests import await_true

BUILD = Path(os.environ["CT_BUILD"])
MATRIX = BUILD / "tests/integration/runtime/matrix"
RAILS = [{"interface": f"rail{rail}", "device": f"rxe{rail}", "port": 1} for rail in (0, 1)]


def location(host, rails):
    places = {"block": -1, "pod": -1, "leaf": -1, "oversubscription": 0.0}
    return json.dumps({"version": 1, "host": host, **places, "rails": rails})


class Ranks:
    """`hosts` names each rank's host: n1 and n2 are the guests, and n1b is a second host in n1.

    `prefixes` maps a rank to a command that starts it.
    """

    def __init__(self, guests, hosts, command, rails=RAILS, prefixes=None, **variables):
        self.guests = [getattr(guests, host[:2]) for host in hosts]
        server = f"{BUILD}/coll-topo rendezvous --ranks={len(hosts)}"
        self.server = guests.n1.start(f"mkfifo $TMPDIR/$$; exec {server} <>$TMPDIR/$$")
        self.server.await_output("SECRET")
        shared = self.server.output.split()
        shared += [f"COLL_TOPO_{name}={value}" for name, value in variables.items()]
        self.jobs = []
        for rank, (guest, host) in enumerate(zip(self.guests, hosts, strict=True)):
            own = [f"COLL_TOPO_RANK={rank}", f"COLL_TOPO_SIZE={len(hosts)}"]
            own += [f"COLL_TOPO_PLAN={location(host, rails)}"]
            prefix = (prefixes or {}).get(rank, "")
            self.jobs.append(guest.start(f"exec env {shlex.join(shared + own)} {prefix} {command}"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for job in [*self.jobs, self.server]:
            job.kill()

    @property
    def output(self):
        return "".join(job.output for job in self.jobs)

    def await_ready(self):
        for job in self.jobs:
            job.await_output("ready")

    def wait(self):
        await_true(lambda: all(job.ended for job in self.jobs), 300, lambda: self.output)
        return [job.wait() for job in self.jobs]

    def check(self):
        assert not any(self.wait()), self.output
        return self.output
