"""The runtime on the kernel's Soft-RoCE, between two guests with two rails."""

import contextlib
import json
import re
import shlex

import pytest
from guests import Guests, await_true
from ranks import BUILD, MATRIX, RAILS, Ranks, location
from support.reducers import summed

AS_USER = "setpriv --inh-caps=-ipc_lock --bounding-set=-ipc_lock"
TWO_EACH = ["n1", "n1", "n2", "n2"]
ONE_EACH = ["n1", "n2"]


@pytest.fixture(scope="module")
def guests():
    with Guests() as booted:
        yield booted


def matrix(rounds, max_bytes=300_000, flags=""):
    return f"{MATRIX} -n {rounds} -b {max_bytes} {flags}"


def run_counting_packets(guests, *arguments, **options):
    before = guests.n1.packets_sent()
    with Ranks(guests, *arguments, **options) as ranks:
        output = ranks.check()
    return output, [now - then for now, then in zip(guests.n1.packets_sent(), before, strict=True)]


@contextlib.contextmanager
def link_down(guest, *interfaces):
    guest.run("; ".join(f"ip link set {name} down" for name in interfaces))
    try:
        yield
    finally:
        guest.run("; ".join(f"ip link set {name} up" for name in interfaces))
        await_true(lambda: guest.run("rdma link").count("ACTIVE") == 2, 30, lambda: "ports")


@contextlib.contextmanager
def packets_lost(guest, *interfaces):
    """The ports stay up."""
    guest.run("; ".join(f"tc qdisc add dev {name} root netem loss 100%" for name in interfaces))
    try:
        yield
    finally:
        guest.run("; ".join(f"tc qdisc del dev {name} root" for name in interfaces))


def test_verbs_is_chosen_by_itself_and_runs_the_matrix_on_both_rails(guests):
    output, packets = run_counting_packets(guests, TWO_EACH, matrix(240, flags="-g"), rails=[])
    assert "coll-topo:" not in output
    assert min(packets) > 200


def test_registered_buffers_among_three_hosts(guests):
    hosts = ["n1", "n2", "n2b"]
    output, packets = run_counting_packets(guests, hosts, matrix(60, 1 << 20, "-r"))
    assert "coll-topo:" not in output
    assert min(packets) > 200


def test_large_buffers_are_not_copied_although_freed_remapped_and_forked(guests):
    command = f"{MATRIX.with_name('buffers')} {256 << 10}"
    with Ranks(guests, ONE_EACH, command, TRANSPORT="verbs", VERBOSE=1) as ranks:
        assert re.findall(r"to other hosts, and copied (\d+)", ranks.check()) == ["0", "0"]


def test_libfabrics_verbs_provider(guests):
    provider = dict.fromkeys((0, 1), "env FI_PROVIDER='verbs;ofi_rxd'")
    output, packets = run_counting_packets(
        guests, ONE_EACH, matrix(24), prefixes=provider, TRANSPORT="ofi"
    )
    assert "coll-topo:" not in output
    assert min(packets) > 20


@pytest.mark.parametrize("nics", ["rail1", "^rxe0"])
def test_nics_are_chosen_by_interface_or_device(guests, nics):
    _, packets = run_counting_packets(guests, ONE_EACH, matrix(12), rails=[], NICS=nics)
    assert packets[0] == 0 and packets[1] > 0


def test_the_default_memlock_limit_is_enough(guests):
    limited = dict.fromkeys((0, 1), f"prlimit --memlock={8 << 20} {AS_USER}")
    with Ranks(guests, ONE_EACH, matrix(45), prefixes=limited, TRANSPORT="verbs") as ranks:
        ranks.check()


def test_a_small_memlock_limit_on_one_rank_moves_all_to_tcp(guests):
    limited = {1: f"prlimit --memlock=65536 {AS_USER}"}
    output, packets = run_counting_packets(guests, ONE_EACH, matrix(12), prefixes=limited)
    [line] = re.findall("coll-topo: .*", output)
    assert "using TCP" in line and "rank 1 (n2)" in line and "memlock limit is 64 KiB" in line
    assert packets == [0, 0]


def test_a_rank_without_the_library_moves_all_to_tcp(guests):
    hide = "mount --bind /dev/null $(realpath /usr/lib/*/libibverbs.so.1)"
    without = {1: f"unshare -m sh -c '{hide} && exec \"$@\"' -"}
    with Ranks(guests, ONE_EACH, matrix(6), prefixes=without) as ranks:
        assert re.search(r"using TCP .*rank 1 \(n2\): .*libibverbs", ranks.check())


def test_a_dead_port_is_named_when_verbs_is_demanded(guests):
    with (
        link_down(guests.n2, "rail0"),
        Ranks(guests, ONE_EACH, matrix(6), rails=RAILS[:1], TRANSPORT="verbs") as ranks,
    ):
        assert ranks.wait() == [1, 1]
        assert ranks.output.count("rank 1 (n2): port rxe0:1 is down") == 2


def test_a_rail_missing_at_the_start_is_routed_around(guests):
    with link_down(guests.n2, "rail0"):
        output, packets = run_counting_packets(guests, TWO_EACH, matrix(30), TRANSPORT="verbs")
    assert re.findall("coll-topo: (.*)", output) == [
        "rank 2 (n2) does without rail 0: port rxe0:1 is down"
    ]
    assert packets[0] == 0


@pytest.mark.parametrize(
    ("fault", "rail", "flags"),
    [(link_down, 0, ""), (packets_lost, 1, "-r")],
    ids=["down", "silent"],
)
def test_a_rail_lost_in_mid_collective(guests, fault, rail, flags):
    command = matrix(120, 2 << 20, flags)
    with Ranks(guests, ONE_EACH, command, TRANSPORT="verbs", IB_TIMEOUT=17) as ranks:
        ranks.await_ready()
        with fault(guests.n2, f"rail{rail}"):
            output = ranks.check()
    assert set(re.findall(r"lost rxe(\d) to", output)) == {str(rail)}


def test_losing_every_rail_is_an_error_on_all_ranks(guests):
    with Ranks(guests, ONE_EACH, matrix(10**6), TRANSPORT="verbs", IB_TIMEOUT=16) as ranks:
        ranks.await_ready()
        with packets_lost(guests.n2, "rail0", "rail1"):
            assert ranks.wait() == [1, 1]
        assert len(re.findall("failed .* on any rail", ranks.output)) == 2, ranks.output


def check_survivors_of_a_kill(guests, command, **options):
    with Ranks(guests, ["n1", "n2", "n2b"], command, **options) as ranks:
        ranks.await_ready()
        ranks.jobs[2].kill()
        assert ranks.wait() == [0, 0, 137], ranks.output
        for job in ranks.jobs[:2]:
            assert re.search(r"failed \S+ 2 .*rank 2 \(n2b\)", job.output), ranks.output
            assert "done 2" in job.output and " lost " not in job.output


def test_survivors_name_a_killed_rank_and_carry_on(guests):
    check_survivors_of_a_kill(guests, matrix(10**6, 100_000, "-k -r"), TRANSPORT="verbs")


@contextlib.contextmanager
def ranks_with_reducers(guests, spares, command):
    """Three hosts in n1, so that all RDMA packets from n2 are those of its `spares`."""
    jobs, entries = [], ["3"]
    try:
        for spare in spares:
            plan = shlex.quote(location(spare, RAILS))
            start = f"exec env COLL_TOPO_PLAN={plan} {BUILD}/coll-topo reducer <>$TMPDIR/$$"
            jobs.append(guests.n2.start(f"mkfifo $TMPDIR/$$; {start}"))
            jobs[-1].await_output("\n")
            entries.append(jobs[-1].output.replace("coll-topo-reducer", spare).strip())
        forced = {"TRANSPORT": "verbs", "ALGORITHM": "spare-direct", "VERBOSE": 1}
        hosts = ["n1", "n1b", "n1c"]
        with Ranks(guests, hosts, command, REDUCERS=";".join(entries), **forced) as ranks:
            yield ranks, jobs
    finally:
        for job in jobs:
            job.kill()


def test_a_reducer_sums_on_both_rails(guests):
    command = f"{BUILD}/coll-topo bench allreduce -b 1M -e 1M -n 1 -w 0 --json"
    before = guests.n2.packets_sent()
    with ranks_with_reducers(guests, ["n2"], command) as (ranks, _):
        output = ranks.check()
    [(_, _, count)] = summed(output)
    packets = [now - then for now, then in zip(guests.n2.packets_sent(), before, strict=True)]
    assert set(re.findall(r'"wrong": ?(\d+)', output)) == {"0"} and "warning" not in output
    assert min(packets) > 0 and sum(packets) * 4096 >= 3 * count > 0


def test_a_killed_reducer_costs_one_warning(guests):
    with ranks_with_reducers(guests, ["n2"], matrix(120, 1 << 20)) as (ranks, [reducer]):
        ranks.await_ready()
        reducer.kill()
        output = ranks.check()
    assert re.findall("warning: (.*);", output) == ["lost the reducer on n2"], output


def test_a_stopped_rank_is_named(guests):
    with Ranks(guests, ONE_EACH, matrix(10**6), TRANSPORT="verbs", TIMEOUT=5) as ranks:
        ranks.await_ready()
        ranks.jobs[1].signal("STOP")
        assert ranks.jobs[0].wait() == 1
        assert re.search(r"failed \S+ 1 .*rank 1 \(n2\)", ranks.jobs[0].output), ranks.output


def test_a_report_has_both_rails(guests):
    path = guests.n1.scratch / "report.json"
    with Ranks(guests, ONE_EACH, matrix(24), TRANSPORT="verbs", REPORT=path) as ranks:
        ranks.check()
    for rank in (ranks := json.loads(path.read_text())["ranks"]):
        assert {link["nic"] for link in rank["links"] if link["bytes"]} == {"rxe0", "rxe1"}
    assert len(ranks) == 2
