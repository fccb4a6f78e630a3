"""PyTorch cannot run on the stand-in driver, so this takes the place of what the backend uses of
torch.cuda, and of CUDA tensors."""

import contextlib
import ctypes
import os
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import torch

DRIVER = Path(os.environ["CT_BUILD"], "tests/integration/cuda/built/driver/libcuda.so.1")
GPU = torch.device("cuda", 0)
_current = []


def cu(name, *arguments):
    assert getattr(ctypes.CDLL(DRIVER), name)(*arguments) == 0, name


class Stream:
    device = GPU

    def __init__(self, priority=0):
        cu("cuStreamCreate", byref(handle := c_void_p()), 1)
        self.handle, self.cuda_stream = handle, handle.value

    def record_event(self):
        cu("cuEventCreate", byref(event := c_void_p()), 2)
        cu("cuEventRecord", event, self.handle)
        return event

    def wait_event(self, event):
        cu("cuStreamWaitEvent", self.handle, event, 0)

    def wait_stream(self, other):
        self.wait_event(other.record_event())

    def synchronize(self):
        cu("cuStreamSynchronize", self.handle)


@contextlib.contextmanager
def _use(stream):
    _current.append(stream)
    yield
    _current.pop()


class OnGpu(torch.Tensor):
    """int32 words. To PyTorch's dispatcher it is on the CPU, but its data is the driver's."""

    is_cpu, is_cuda, device = False, True, GPU
    memory = c_void_p()
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def filled(count, value):
        tensor = torch.empty(count, dtype=torch.int32).as_subclass(OnGpu)
        tensor.memory = c_void_p()
        cu("cuMemAlloc_v2", byref(tensor.memory), c_size_t(tensor.nbytes))
        tensor.fill(value)
        return tensor

    def fill(self, value):
        cu("cuMemsetD32Async", self.memory, value, c_size_t(self.numel()), _current[-1].handle)

    def data_ptr(self):
        return self.memory.value

    def record_stream(self, stream):
        pass

    def seen(self):
        """The distinct values, as the current stream finds them."""
        _current[-1].synchronize()
        host = torch.empty(self.numel(), dtype=torch.int32)
        cu("cuMemcpyDtoH_v2", c_void_p(host.data_ptr()), self.memory, c_size_t(self.nbytes))
        return host.unique().tolist()


def install(gpu):
    cu("cuInit", 0)
    cu("cuDevicePrimaryCtxRetain", byref(context := c_void_p()), gpu)
    cu("cuCtxSetCurrent", context)
    _current.append(Stream())
    torch.cuda.Stream, torch.cuda.stream = Stream, _use
    torch.cuda.device = contextlib.nullcontext
    torch.cuda.current_stream = lambda device=None: _current[-1]
    torch.cuda.is_current_stream_capturing = lambda: False
    torch.cuda.is_initialized = lambda: True
