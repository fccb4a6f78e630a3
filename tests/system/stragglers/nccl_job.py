"""nccl_job.py [FOLDER LATE-RANK]: allreduces on NCCL itself. Without those, it only loads it."""

import os
import sys
import time
from ctypes import CDLL, Structure, byref, c_int, c_size_t, c_ubyte, c_void_p
from pathlib import Path

STEPS, COUNT = 12, 1 << 20
FLOAT32, SUM = 7, 0


class UniqueId(Structure):
    _fields_ = [("bytes", c_ubyte * 128)]


def check(status):
    assert status == 0, status


def share_id(path, rank):
    if rank == 0:
        check(nccl.ncclGetUniqueId(byref(made := UniqueId())))
        path.with_suffix(".new").write_bytes(bytes(made))
        path.with_suffix(".new").rename(path)
    while not path.exists():
        time.sleep(0.01)
    return UniqueId.from_buffer_copy(path.read_bytes())


def train(folder, late):
    rank, size = int(os.environ["COLL_TOPO_RANK"]), int(os.environ["COLL_TOPO_SIZE"])
    # As a host of its own, a rank uses the proxy, and may share a GPU with others.
    os.environ["NCCL_HOSTID"] = f"rank{rank}"
    context, buffer, communicator = c_void_p(), c_void_p(), c_void_p()
    check(cuda.cuDevicePrimaryCtxRetain(byref(context), rank % gpus.value))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuMemAlloc_v2(byref(buffer), c_size_t(4 * COUNT)))
    check(nccl.ncclCommInitRank(byref(communicator), size, share_id(folder / "id", rank), rank))
    for _ in range(STEPS):
        time.sleep(0.3 if rank == late else 0.2)
        check(nccl.ncclAllReduce(buffer, buffer, c_size_t(COUNT), FLOAT32, SUM, communicator, None))
        check(cuda.cuCtxSynchronize())
    check(nccl.ncclCommDestroy(communicator))


cuda, gpus = CDLL("libcuda.so.1"), c_int()
check(cuda.cuInit(0) or cuda.cuDeviceGetCount(byref(gpus)))
nccl = CDLL("libnccl.so.2")
if sys.argv[1:]:
    train(Path(sys.argv[1]), int(sys.argv[2]))
