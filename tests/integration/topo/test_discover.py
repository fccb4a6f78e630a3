"""`discover` against ibsim, which replays a dump as a subnet."""

import contextlib
import json
import os
import subprocess
import time

import pytest
from support.machines import Fabric


@pytest.fixture
def simulate(topo):
    """Starts a subnet. Returns the arguments for topo.run() that put a command on it."""
    with contextlib.ExitStack() as stack:

        def start(fabric):
            env = {"IBSIM_SOCKNAME": f"coll-topo-{os.getpid()}-{time.monotonic_ns()}"}
            log = topo.save("")
            process = subprocess.Popen(
                ["stdbuf", "-oL", "ibsim", "-s", "-n", topo.save(fabric)],
                env=os.environ | env,
                stdout=stack.enter_context(log.open("w")),
                stderr=subprocess.STDOUT,
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            deadline = time.monotonic() + 30
            while env["IBSIM_SOCKNAME"] not in open("/proc/net/unix").read():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.01)
            return {"env": env, "prefix": ["ibsim-run"]}

        yield start


def cables(shown):
    names = [switch["name"] for switch in shown["switches"]]
    links = {
        (frozenset([(names[a], p), (names[b], q)]), *rate) for a, p, b, q, *rate in shown["links"]
    }
    return links, [(*port[:4], names[port[4]], *port[5:]) for port in shown["ports"]]


def test_sweep_finds_what_was_cabled(topo, simulate):
    fabric = Fabric(rails=4)
    fabric.move("n6 mlx5_0", "leaf1-3")
    fabric.move("n6 mlx5_3", "leaf1-0")
    fabric.move("n9 mlx5_1", "leaf2-1", "1xQDR")
    subnet, snapshot = simulate(fabric), topo.folder / "fabric.json"
    key = topo.save("m_key=0x1234\n")
    result = topo.run("discover", "-o", snapshot, "--m-key-file", key, **subnet)
    assert "found 16 hosts on 4 rails" in result.stderr
    swept = json.loads(snapshot.read_text())
    assert swept["version"] == 1 and cables(swept) == cables(topo.show(fabric))
    assert topo.check(snapshot).keys() == {("swapped-rails", "n6"), ("slow-link", "n9")}
    for options in [[], ["-g"], ["-p"]]:
        command = ["ibsim-run", "ibnetdiscover", *options]
        dump = subprocess.check_output(
            command, env=os.environ | subnet["env"], cwd=topo.folder, timeout=60
        )
        assert cables(topo.show(dump)) == cables(swept), options


@pytest.mark.parametrize("options", [[], ["--line"], ["-p"], ["--switches-only"], ["--cas-only"]])
def test_iblinkinfo_gives_what_was_cabled(topo, simulate, options):
    fabric = Fabric()
    fabric.move("n9 mlx5_1", "leaf2-1", "1xQDR")
    command, env = ["ibsim-run", "iblinkinfo", *options], os.environ | simulate(fabric)["env"]
    text = subprocess.check_output(command, env=env, cwd=topo.folder, timeout=60)
    (links, ports), (all_links, all_ports) = cables(topo.show(text)), cables(topo.show(fabric))
    assert links == (set() if "--cas-only" in options else all_links)
    if options and options[0].endswith("only"):  # They lack the far ends' GUIDs.
        ports, all_ports = ([p[:3] + p[5:] for p in rows] for rows in (ports, all_ports))
    assert ports == all_ports
    assert topo.check(text).keys() == {("slow-link", "n9")}


def test_outage_does_not_replace_the_snapshot(topo, simulate):
    snapshot = topo.save(json.dumps(topo.show(Fabric())))
    before, subnet = snapshot.read_text(), simulate(Fabric(pods=1, rails=1))
    assert "--force" in topo.run("discover", "-o", snapshot, status=1, **subnet).stderr
    assert (
        "cannot sweep from"
        in topo.run("discover", "-o", snapshot, "-d", "none", status=1, **subnet).stderr
    )
    assert snapshot.read_text() == before
    topo.run("discover", "-o", snapshot, "--force", **subnet)
    assert topo.show(snapshot)["summary"]["hosts"] == 8


def test_key_file_without_a_key(topo):
    result = topo.run("discover", "-d", "none", "--m-key-file", topo.save("secret\n"), status=1)
    assert "no M_Key found" in result.stderr and "secret" not in result.stderr
