"""The operations as a whole process group, for releases that cannot take a backend."""

# PyTorch declares many forms of each operation.
# mypy: disable-error-code="assignment, misc, override"

import weakref
from typing import Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import (
    AllreduceOptions,
    BroadcastOptions,
    Store,
    _create_work_from_future,
)

from ._backend import Backend
from ._calls import Call
from ._group import Group
from ._operations import NAME, Operations, Options, shut_down
from ._release import RELEASE
from ._work import Work


class ProcessGroup(Operations, dist.ProcessGroup):
    supports_splitting = False

    # PyTorch has called these under several names.
    _allgather_base = Operations.all_gather_single
    _reduce_scatter_base = Operations.reduce_scatter_single
    allgather_into_tensor_coalesced = Operations.all_gather_single_coalesced
    reduce_scatter_tensor_coalesced = Operations.reduce_scatter_single_coalesced
    alltoall_base = Operations.all_to_all_single

    def __init__(self, group: Group, store: Store | None = None) -> None:
        place: tuple[Any, ...] = (group.rank, group.size)
        place = place if store is None else (store, *place)
        dist.ProcessGroup.__init__(self, *place)
        self._attach(group)
        self._name = self._description = ""
        self._backend: Backend | None = None
        self._devices: list[str] = []
        if not hasattr(dist.ProcessGroup, "shutdown"):  # so destroy_process_group() just lets go
            weakref.finalize(self, shut_down, group, self._messages).atexit = False

    @classmethod
    def around(cls, backend: Backend, store: Store) -> "ProcessGroup":
        """PyTorch splits and shrinks a process group by way of its backend."""
        whole = cls(backend._group, store)
        whole._backend = backend
        whole._messages = backend._messages
        whole._register_backend(torch.device("cpu"), cls.BackendType.CUSTOM, backend)
        whole._set_default_backend(cls.BackendType.CUSTOM)
        return whole

    # PyTorch keeps these in a group's backends, of which this one may have none.

    def _get_backend(self, device: torch.device) -> Any:
        return self._backend or self

    def _set_group_name(self, name: str) -> None:
        self._name = name

    def _set_group_desc(self, description: str) -> None:
        self._description = description

    def getGroupName(self) -> str:
        return self._name

    def getGroupDesc(self) -> str:
        return self._description

    group_name = property(getGroupName)
    group_desc = property(getGroupDesc)

    # Programs call these two directly, also in their short forms.

    def allreduce(self, tensors: Any, opts: Options = dist.ReduceOp.SUM) -> Work | None:
        if not isinstance(opts, AllreduceOptions):
            reduce_op, opts = opts, AllreduceOptions()
            opts.reduceOp = reduce_op
        return super().allreduce(tensors if isinstance(tensors, list) else [tensors], opts)

    def broadcast(self, tensors: Any, opts: Options = 0) -> Work | None:
        if not isinstance(opts, BroadcastOptions):
            root, opts = opts, BroadcastOptions()
            opts.rootRank = root
        return super().broadcast(tensors if isinstance(tensors, list) else [tensors], opts)

    def _start_coalescing(self, device: torch.device) -> None:
        self.start_coalescing()

    def _end_coalescing(self, device: torch.device) -> Work:
        return self.end_coalescing()

    def _admit(self, tensor: torch.Tensor | None) -> None:
        """A process group is shown all tensors, not only those of the devices that it was given."""
        if tensor is None or tensor.is_cpu:
            return
        self._devices = self._devices or dist.get_backend_config(self).split(",")
        if f"{tensor.device.type}:{NAME}" not in self._devices:
            raise ValueError(
                f"coll-topo: this group takes no {tensor.device.type} tensors. Before PyTorch 2.14 "
                'it cannot hold a second backend: call init_process_group("nccl"), and '
                'new_group(backend="colltopo") for CPU tensors'
            )

    def _run(self, options: Options, *calls: Call) -> Any:
        for call in calls:
            self._admit(call.tensor)
        if RELEASE >= (2, 7):
            return super()._run(options, *calls) or self._group.finished(calls)
        # C++ callers do not keep the Python half of a work alive, and wait once for each call.
        if len(calls) > 1:
            for call in calls:
                self._group.run(call)
            return _create_work_from_future(self._group.finished(calls).get_future())
        work = super()._run(options, *calls) or self._group.finished(calls)
        work.stay_until_claimed(self._group.unclaimed)
        return work
