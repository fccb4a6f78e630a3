import os
import re
import signal
import time

import pytest
from jobs import LOCATION, MATRIX, PROGRAMS, SCENARIOS, FabricJob, await_traffic, failure, run_local
from providers import SOFTWARE, STRICT, TCP
from support.cluster import Cluster

BUFFERS = PROGRAMS / "buffers"
DEVICE = PROGRAMS.parent / "ofi/device"
OFI = {"COLL_TOPO_TRANSPORT": "ofi"}
ALL = SOFTWARE | STRICT


def over(providers):
    return pytest.mark.parametrize("env", [OFI | env for env in providers.values()], ids=providers)


def with_sysfs(script):
    """A prefix for a rank whose sysfs has only what the script makes."""
    hide = "mount -t tmpfs none /sys/class && mount -t tmpfs none /sys/bus"
    return ["unshare", "-Urm", "sh", "-c", f'{hide} && {script} && exec "$@"', "-"]


SLINGSHOT = with_sysfs("mkdir -p /sys/class/cxi/cxi1/device/net/hsn1")
EFA_PORT = "/sys/bus/pci/drivers/efa/0/infiniband/rdmap16s0/ports/1"
EFA = with_sysfs(f"mkdir -p {EFA_PORT} && echo 4: ACTIVE >{EFA_PORT}/state")


@over(ALL)
def test_every_operation_type_and_size(env):
    result = run_local("aabc", MATRIX, "-g", "-n", 120, "-b", 1 << 20, env=env)
    assert result.stdout.count("done") == 4 and "coll-topo:" not in result.stderr


@over(STRICT)
def test_registered_buffers(env):
    assert run_local("ab", MATRIX, "-r", "-n", 60, env=env).stdout.count("done") == 2


@over(STRICT)
def test_large_messages_are_not_copied(env):
    env = env | {"COLL_TOPO_VERBOSE": "1"}
    errors = run_local("ab", BUFFERS, 256 << 10, 1_300_004, env=env).stderr
    counts = re.findall(r"sent (\d+) bytes to other hosts, and copied (\d+)", errors)
    assert [(int(sent) > 1 << 20, copied) for sent, copied in counts] == [(True, "0")] * 2


@over(STRICT)
def test_gpu_memory(env):
    assert run_local("ab", DEVICE, env=env).stdout == "moved\n" * 2


def test_a_provider_that_cannot_reach_gpu_memory_says_so():
    assert run_local("ab", DEVICE, env=OFI | TCP).stdout.count("does not reach GPU memory") == 2


@pytest.mark.parametrize(("mode", "host"), [("cxi", SLINGSHOT), ("efa", EFA)], ids=["cxi", "efa"])
def test_the_native_provider_is_taken_by_itself(mode, host):
    env = STRICT[mode] | {"COLL_TOPO_TRANSPORT": "auto", "COLL_TOPO_VERBOSE": "1"}
    assert "over ofi on 2 rails" in run_local("ab", *host, SCENARIOS, "barriers", env=env).stderr


def test_a_slingshot_nic_is_chosen_by_its_interface():
    env = OFI | STRICT["cxi"] | {"COLL_TOPO_NICS": "lo,hsn1", "COLL_TOPO_VERBOSE": "1"}
    assert (
        "over ofi on 1 rails" in run_local("ab", *SLINGSHOT, SCENARIOS, "barriers", env=env).stderr
    )


def test_no_other_provider_is_taken_by_itself():
    env = TCP | {"COLL_TOPO_TRANSPORT": "auto", "COLL_TOPO_VERBOSE": "1"}
    errors = run_local("ab", *with_sysfs("true"), SCENARIOS, "barriers", env=env).stderr
    assert "over tcp" in errors and "instead" not in errors


def test_a_slower_path_is_never_taken_in_silence():
    def complaint(env, before=""):
        result = run_local("ab", *SLINGSHOT, SCENARIOS, "barriers", env=env, before=before)
        [line] = result.stderr.splitlines()
        return line

    auto = {"COLL_TOPO_TRANSPORT": "auto"}
    assert "using TCP instead of RDMA: rank 0 (a): libfabric has no prov" in complaint(TCP | auto)
    assert "does not use this host's RDMA fabric" in complaint(TCP | OFI)
    line = complaint(STRICT["cxi"] | auto, "((COLL_TOPO_RANK == 0)) || unset SLINGSHOT_VNIS")
    assert re.search(r"using TCP .* rank 1 \(b\): .* cxi0: .* SLINGSHOT_VNIS is unset", line)


@pytest.mark.parametrize(
    ("provider", "cause"),
    [("none", "no provider with reliable tagged messages"), ("udp;ofi_rxd", "unlike rank 0's")],
)
def test_one_ranks_provider_fails_all(provider, cause):
    before = f"((COLL_TOPO_RANK == 0)) || export FI_PROVIDER='{provider}'"
    result = run_local("ab", SCENARIOS, "barriers", env=OFI | TCP, before=before, check=False)
    assert len(re.findall(rf"rank 1 \(b\): .*{cause}", result.stdout)) == 2, result.stdout


def test_a_rank_that_has_left_is_found_without_the_providers_help():
    env = OFI | SOFTWARE["1.17-tcp;ofi_rxm"]
    assert run_local("abcdef", SCENARIOS, "send-to-nobody", env=env, timeout=30).stdout == ""


@pytest.fixture(scope="module")
def shared_cluster():
    with Cluster("--hosts", 3, "--rate", "400mbit") as made:
        yield made


@pytest.fixture
def cluster():
    with Cluster("--hosts", 3, "--rate", "400mbit") as made:
        yield made


HOSTS = ["n1", "n2", "n3"]
# The suite ofi-matrix sets CT_TRANSPORT.
RANK_FAULTS = SOFTWARE if os.environ.get("CT_TRANSPORT") else {"tcp": TCP}
RAIL_FAULTS = {name: env for name, env in RANK_FAULTS.items() if "shm" not in name}


def endless_matrix(cluster, env, *flags):
    """Three hosts. Those of shm and the stand-in are made up, as these reach no other machine."""
    command = [MATRIX, "-n", 10**9, *flags]
    if env.get("FI_PROVIDER", "shm") != "shm":
        return FabricJob(cluster, HOSTS, *command, env=env)
    env = {"LAYOUT": "abc", "COLL_TOPO_NICS": "lo"} | env
    return FabricJob(cluster, ["n1"] * 3, "bash", "-c", LOCATION, "location", *command, env=env)


@over(SOFTWARE)
def test_survivors_name_a_killed_rank_and_carry_on(shared_cluster, env):
    with endless_matrix(shared_cluster, env, "-k") as job:
        job.await_ready()
        job.signal(2, signal.SIGKILL)
        for output, _ in job.finish(but=[2]).values():
            assert failure(output)[1] == 2 and "done 2" in output, output


@over(RANK_FAULTS)
def test_a_stopped_rank_is_named_and_costs_no_rail(shared_cluster, env):
    env = env | {"COLL_TOPO_TIMEOUT": 4}
    with endless_matrix(shared_cluster, env) as job:
        job.await_ready()
        job.signal(2, signal.SIGSTOP)
        for output, errors in job.finish(but=[2]).values():
            assert failure(output)[1] == 2 and "lost" not in errors, (output, errors)


def expect_only_losses_of_n2(errors):
    """A transfer that is stuck on its way there makes n1 and n3 close their own endpoints."""
    losses = re.findall(r"warning: (.* lost .*)", errors)
    assert losses and all("rail0" in loss and "(n2)" in loss for loss in losses), errors


@over(RAIL_FAULTS)
def test_a_lost_rail_moves_the_traffic(cluster, env):
    cluster.control("rate", "n2", "rail1", "40mbit")  # or the job might end before the cut
    with FabricJob(cluster, HOSTS, MATRIX, "-n", 90, "-b", 1 << 21, env=env) as job:
        job.await_ready()
        cluster.control("cut", "n2", "rail0")
        cluster.control("rate", "n2", "rail1", "400mbit")
        outputs = job.finish(timeout=120).values()
    assert all("done 3" in output for output, _ in outputs), outputs
    expect_only_losses_of_n2("".join(errors for _, errors in outputs))


@over(RAIL_FAULTS)
def test_a_transfer_that_is_cut_halfway_costs_no_other_link(env):
    """On slow links, large transfers are nearly always under way."""
    with (
        Cluster("--hosts", 3, "--rate", "100mbit") as cluster,
        endless_matrix(cluster, env, "-b", 16 << 20) as job,
    ):
        job.await_ready()
        time.sleep(0.7)
        cluster.control("cut", "n2", "rail0")
        errors = job.await_line("lost rail0")
        cluster.control("mend", "n2", "rail0")
        expect_only_losses_of_n2(errors + job.await_line("has rail0 to rank"))
        assert [rank.poll() for rank in job.ranks] == [None] * 3


@over(RAIL_FAULTS)
def test_a_rail_that_comes_back_is_used_again(cluster, env):
    rails = ["rail0", "rail1"]
    with FabricJob(cluster, HOSTS[:2], MATRIX, "-n", 10**9, "-b", 1 << 21, env=env) as job:
        job.await_ready()
        # The second loss leaves only the rail that came back.
        for how, rail in zip(["cut", "down"], rails, strict=True):
            cluster.control(how, "n2", rail)
            job.await_line(f"lost {rail}")
            cluster.control("mend", "n2", rail)
            job.await_line(f"has {rail} to rank")
            await_traffic(cluster, job, rails)


@over(STRICT)
def test_a_new_endpoint_takes_over_the_peers_and_the_registered_buffers(shared_cluster, env):
    fault = "((COLL_TOPO_RANK != 1)) || export STRICT_OFI_FAULT=1000"
    with endless_matrix(shared_cluster, env | {"BEFORE": fault}, "-r") as job:
        errors = job.await_line("again")
        assert re.search(r"rank 1 \(b\) lost .*completion queue failed", errors), errors
        time.sleep(0.5)
        assert [rank.poll() for rank in job.ranks] == [None] * 3


@over(RAIL_FAULTS)
def test_a_rail_that_is_cut_at_the_start_is_routed_around(cluster, env):
    cluster.control("cut", "n2", "rail1")
    with FabricJob(cluster, HOSTS, MATRIX, "-n", 30, env=env) as job:
        outputs = job.finish()
    assert all("done 3" in output for output, _ in outputs.values()), outputs
    assert "(n2) does without rail1" in outputs[1][1]


@over(RAIL_FAULTS)
def test_losing_every_rail_is_an_error_not_a_hang(cluster, env):
    with FabricJob(cluster, HOSTS, MATRIX, "-n", 10**9, env=env | {"COLL_TOPO_TIMEOUT": 2}) as job:
        job.await_ready()
        for rail in "rail0", "rail1":
            cluster.control("cut", "n3", rail)
        for output, _ in job.finish().values():
            assert "(n3)" in failure(output)[2], output
