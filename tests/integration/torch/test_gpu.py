"""CUDA tensors are served only on request. PyTorch itself cannot run on the stand-in driver, so
a stand-in tensor carries its memory to the backend."""

import contextlib
import ctypes
import os
import types
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from ranks import on_ranks, run_ranks

COUNT = 50000
DRIVER = Path(os.environ["CT_BUILD"], "tests/integration/cuda/built/driver/libcuda.so.1")


@on_ranks(2)
def test_cuda_is_not_taken_by_default(rank, size):
    assert dist.group.WORLD._device_types == [torch.device("cpu")]
    assert dist.Backend.default_device_backend_map["cuda"] == "nccl"


def test_another_backend_keeps_cuda():
    def check(rank, size):
        names = [dist.group.WORLD._get_backend(torch.device(d)).name() for d in ("cpu", "cuda")]
        dist.all_reduce(total := torch.ones(1))
        return names, total.item()

    # NCCL refuses to start without a GPU, so Gloo takes its place.
    assert run_ranks(check, 2, "cpu:colltopo,cuda:gloo") == [(["colltopo", "gloo"], 2)] * 2


@pytest.mark.skipif(not DRIVER.exists(), reason="the stand-in needs the CUDA toolkit")
@on_ranks(2, backend="cpu:colltopo,cuda:colltopo")
def test_opted_in(rank, size):
    driver = ctypes.CDLL(DRIVER)
    context, stream, memory = (ctypes.c_void_p() for _ in range(3))
    host = torch.arange(float(COUNT)) + rank
    address, length = ctypes.c_void_p(host.data_ptr()), ctypes.c_size_t(host.nbytes)
    assert not (
        driver.cuInit(0)
        or driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        or driver.cuCtxSetCurrent(context)
        or driver.cuStreamCreate(ctypes.byref(stream), 1)
        or driver.cuMemAlloc_v2(ctypes.byref(memory), length)
        or driver.cuMemcpyHtoD_v2(memory, address, length)
        or driver.cuStreamSynchronize(None)
    )

    class OnDevice(torch.Tensor):
        is_cpu, is_cuda = False, True

        def data_ptr(self):
            return memory.value

    torch.cuda.device = contextlib.nullcontext
    torch.cuda.current_stream = lambda: types.SimpleNamespace(cuda_stream=stream.value)
    options = dist.AllreduceOptions()
    options.asyncOp = False
    backend = dist.group.WORLD._get_backend(torch.device("cuda"))
    backend.allreduce([host.as_subclass(OnDevice)], options)
    assert not (
        driver.cuStreamSynchronize(stream) or driver.cuMemcpyDtoH_v2(address, memory, length)
    )
    assert torch.equal(host, torch.arange(float(COUNT)) * 2 + 1)
