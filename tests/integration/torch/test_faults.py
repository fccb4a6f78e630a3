import json
import os
import signal
import threading
import time
from datetime import timedelta

import colltopo
import pytest
import torch
import torch.distributed as dist
from ranks import on_ranks, run_ranks, since
from torch.nn.parallel import DistributedDataParallel

RANK_1 = r"rank 1 \(\S+\)"


def lose_rank_1(rank, how=signal.SIGKILL):
    dist.barrier()
    if rank == 1:
        time.sleep(0.3)  # until the others have left the barrier
        os.kill(os.getpid(), how)


@pytest.mark.parametrize(
    "call",
    [
        lambda tensor: dist.all_reduce(tensor),
        lambda tensor: dist.all_reduce(tensor, async_op=True).wait(),
        lambda tensor: dist.recv(tensor, 1),
    ],
    ids=["blocking", "async", "receive"],
)
def test_killed_rank_is_named(call):
    def survive(rank, size):
        lose_rank_1(rank)
        with pytest.raises(colltopo.CollectiveError, match=RANK_1) as caught:
            call(torch.ones(4))
        return caught.value.failed_rank

    assert run_ranks(survive, dying=[1]) == [1, 1]


@on_ranks(dying=[1])
def test_killed_rank_is_named_through_ddp(rank, size):
    model = DistributedDataParallel(torch.nn.Linear(2, 2))
    loss = model(torch.ones(2)).sum()
    lose_rank_1(rank)
    with pytest.raises(RuntimeError, match=RANK_1):
        loss.backward()


def test_a_report_names_the_late_rank(monkeypatch, tmp_path):
    def train(rank, size):
        for _ in range(12):
            time.sleep(0.08 if rank == 1 else 0.01)
            dist.all_reduce(torch.ones(1024))

    monkeypatch.setenv("COLL_TOPO_REPORT", str(tmp_path / "report.json"))
    run_ranks(train)
    [straggler] = json.loads((tmp_path / "report.json").read_text())["stragglers"]
    assert (straggler["rank"], straggler["kind"]) == (1, "late")


def test_stopped_rank_is_named(monkeypatch):
    def survive(rank, size):
        lose_rank_1(rank, signal.SIGSTOP)
        with pytest.raises(colltopo.CollectiveError, match=RANK_1):
            dist.barrier()

    monkeypatch.setenv("COLL_TOPO_TIMEOUT", "1")
    run_ranks(survive, dying=[1])


@on_ranks(dying=[1], timeout=timedelta(seconds=2))
def test_timeout_names_the_late_rank(rank, size):
    if rank == 1:
        time.sleep(60)
    with pytest.raises(colltopo.CollectiveError, match=RANK_1):
        dist.barrier()


def test_the_default_timeout_holds(monkeypatch):
    """Half an hour is too long for a test, so PyTorch gets another default."""

    def survive(rank, size):
        time.sleep(60 * rank)
        with pytest.raises(colltopo.CollectiveError, match=f"{RANK_1} is . s late"):
            dist.barrier()

    for module in dist.constants, dist.distributed_c10d:
        monkeypatch.setattr(module, "default_pg_timeout", timedelta(seconds=2))
    run_ranks(survive, 2, dying=[1])


@since(2, 15)
@on_ranks(2, dying=[1])
def test_a_timeout_that_is_set_later(rank, size):
    dist.set_timeout(timedelta(seconds=0.3))
    time.sleep(60 * rank)
    with pytest.raises(colltopo.CollectiveError, match=f"{RANK_1} is . s late"):
        dist.barrier()


@on_ranks(2, dying=[1], timeout=timedelta(seconds=2))
def test_a_receive_has_the_timeout_too(rank, size):
    time.sleep(60 * rank)
    with pytest.raises(colltopo.CollectiveError, match="from rank 1 took longer than the timeout"):
        dist.recv(torch.ones(1), 1)


@since(2, 14)
@on_ranks(dying=[1])
def test_survivors_shrink_the_group(rank, size):
    lose_rank_1(rank)
    with pytest.raises(colltopo.CollectiveError) as caught:
        dist.barrier()
    dist.shrink_group([caught.value.failed_rank])
    dist.all_reduce(total := torch.tensor(10 + rank))
    assert (total, dist.get_rank(), dist.get_world_size()) == (22, rank // 2, 2)


@on_ranks(2)
def test_mismatch_shows_both_sides(rank, size):
    with pytest.raises(colltopo.CollectiveError, match="111.*222|222.*111"):
        dist.all_reduce(torch.ones(111 * (rank + 1)))


@on_ranks(2)
def test_message_of_another_size(rank, size):
    if rank == 0:
        dist.send(torch.ones(3), 1)
    else:
        with pytest.raises(colltopo.CollectiveError, match="sent 3 x .* expects 4 x"):
            dist.recv(torch.ones(4), 0)
    dist.barrier()


@on_ranks(2)
def test_waiting_releases_the_gil(rank, size):
    if rank == 0:  # rank 1 comes only once this thread has run
        threading.Timer(0.1, dist.send, (torch.ones(1), 1)).start()
    else:
        dist.recv(torch.ones(1), 0)
    dist.all_reduce(total := torch.ones(1))
    assert total == size


@on_ranks(2)
def test_destroying_ends_a_pending_receive(rank, size):
    work = dist.irecv(torch.ones(1), 1 - rank)
    dist.destroy_process_group()
    with pytest.raises(colltopo.CollectiveError):
        work.wait()
