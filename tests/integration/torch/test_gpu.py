"""CUDA tensors, which are served only on request, on the stand-in driver."""

import os
import time

import colltopo
import pytest
import standin_cuda
import torch
import torch.distributed as dist
from ranks import RELEASE, on_ranks, run_ranks, since
from standin_cuda import OnGpu

COUNT = 50000
pytestmark = pytest.mark.heavy
needs_driver = pytest.mark.skipif(
    not standin_cuda.DRIVER.exists(), reason="the stand-in needs the CUDA toolkit"
)


def on_gpus(size, **options):
    def decorate(function):
        def with_gpu(rank, size):
            os.environ["COLL_TOPO_CUDA_BUFFER"] = "256K"
            # A batch must not depend on a second hardware queue. These releases hide it from us.
            if function.__name__.endswith("ring") and not (2, 7) <= RELEASE < (2, 14):
                os.environ["STANDIN_ONE_QUEUE"] = "1"
            standin_cuda.install(rank)
            dist.all_reduce(OnGpu.filled(1, 0))
            function(rank, size)

        return needs_driver(
            on_ranks(size, backend="cpu:colltopo,cuda:colltopo", **options)(with_gpu)
        )

    return decorate


@on_ranks(2)
def test_cuda_is_not_taken_by_default(rank, size):
    assert dist.get_backend_config() == "cpu:colltopo"
    assert dist.Backend.default_device_backend_map["cuda"] == "nccl"
    if RELEASE < (2, 16):  # from then on PyTorch refuses them itself
        with pytest.raises(ValueError, match="takes no cuda tensors"):
            dist.all_reduce(torch.ones(1).as_subclass(OnGpu))


@since(2, 14)
def test_another_backend_keeps_cuda():
    def check(rank, size):
        names = [dist.group.WORLD._get_backend(torch.device(d)).name() for d in ("cpu", "cuda")]
        dist.all_reduce(total := torch.ones(1))
        return names, total.item()

    # NCCL refuses to start without a GPU, so Gloo takes its place.
    assert run_ranks(check, 2, "cpu:colltopo,cuda:gloo") == [(["colltopo", "gloo"], 2)] * 2


@on_gpus(2)
def test_the_programs_stream_goes_on_while_a_collective_waits(rank, size):
    tensor, other = OnGpu.filled(COUNT, rank + 1), OnGpu.filled(1, 0)
    if rank == 1:
        dist.recv(torch.ones(1), 0)
    work = dist.all_reduce(tensor, async_op=True)
    if rank == 0:
        other.fill(7)
        assert other.seen() == [7] and not work.is_completed()
        dist.send(torch.ones(1), 1)
    work.wait()
    assert tensor.seen() == [3]


@on_gpus(3)
def test_receiving_first_round_a_ring(rank, size):
    left, right = (rank - 1) % size, (rank + 1) % size
    sent, received = OnGpu.filled(COUNT, rank), OnGpu.filled(COUNT, 9)
    steps = [dist.P2POp(dist.irecv, received, left), dist.P2POp(dist.isend, sent, right)]
    for work in dist.batch_isend_irecv(steps):
        work.wait()
    assert received.seen() == [left]


@on_gpus(2, dying=[1])
def test_wait_raises_after_a_failure(rank, size):
    tensor = OnGpu.filled(COUNT, 1)
    if rank == 1:
        dist.recv(torch.ones(1), 0)
        time.sleep(0.1)
        os._exit(0)
    work = dist.all_reduce(tensor, async_op=True)
    dist.send(torch.ones(1), 1)
    with pytest.raises(colltopo.CollectiveError, match="rank 1 .* is gone"):
        work.wait()
