"""The operations that torch.distributed calls, under the names that it uses."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor

from . import _calls
from ._calls import Call
from ._group import Group
from ._messages import Messages
from ._work import Work

NAME = "colltopo"

# PyTorch has an options class for each operation, with the fields reduceOp and rootRank, and in
# later releases asyncOp.
Options = Any
_Item = TypeVar("_Item")


def _only(items: list[_Item]) -> _Item:
    if len(items) != 1:
        raise ValueError(f"coll-topo: expected one tensor per process, but got {len(items)}")
    return items[0]


def shut_down(group: Group, messages: Messages) -> None:
    if messages.is_receiving():
        group.abort("its process group was destroyed with a receive pending")
    group.close()


class Operations:
    def _attach(self, group: Group) -> None:
        self._group = group
        self._messages = Messages(group)
        self._place = (group.rank, group.size)

    @property
    def supports_coalescing(self) -> bool:
        """Only a GPU needs its messages in one batch."""
        return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]

    def getBackendName(self) -> str:
        return NAME

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.set_timeout(timeout)

    def abort(self) -> None:
        self._group.abort("its process group was aborted")
        self._group.close()

    def shutdown(self) -> None:
        shut_down(self._group, self._messages)

    def start_coalescing(self) -> None:
        self._messages.start_batch()

    def end_coalescing(self) -> Work:
        return self._messages.end_batch()

    def _admit(self, tensor: Tensor | None) -> None:
        """PyTorch shows a backend only the tensors of its devices."""

    def _run(self, options: Options, *calls: Call) -> Work | None:
        group, is_async = self._group, getattr(options, "asyncOp", True)
        if is_async and not group.is_in_callback():
            return self._messages.join_batch(group.start(list(calls)))
        for call in calls:
            group.run(call)
        return group.finished(calls) if is_async else None

    def allreduce(self, tensors: list[Tensor], opts: Options) -> Work | None:
        return self._run(opts, _calls.allreduce(_only(tensors), opts.reduceOp))

    allreduce_sparse = allreduce

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Options) -> Work | None:
        return self._run(opts, *(_calls.allreduce(tensor, opts.reduceOp) for tensor in tensors))

    def reduce(self, tensors: list[Tensor], opts: Options) -> Work | None:
        call = _calls.reduce(_only(tensors), opts.reduceOp, opts.rootRank, self._group.rank)
        return self._run(opts, call)

    def broadcast(self, tensors: list[Tensor], opts: Options) -> Work | None:
        return self._run(opts, _calls.broadcast(_only(tensors), opts.rootRank, self._group.rank))

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Options = None
    ) -> Work | None:
        return self._run(opts, _calls.allgather(_only(outputs), _only(inputs), *self._place))

    def all_gather_single(
        self, output: Tensor, tensor: Tensor, opts: Options = None
    ) -> Work | None:
        return self._run(opts, _calls.allgather(output, tensor, *self._place))

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Options = None
    ) -> Work | None:
        pairs = zip(outputs, inputs, strict=True)
        return self._run(opts, *(_calls.allgather(*pair, *self._place) for pair in pairs))

    def allgather_coalesced(
        self, outputs_by_rank: list[list[Tensor]], inputs: list[Tensor], opts: Options = None
    ) -> Work | None:
        pairs = zip(map(list, zip(*outputs_by_rank, strict=True)), inputs, strict=True)
        return self._run(opts, *(_calls.allgather(*pair, *self._place) for pair in pairs))

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Options
    ) -> Work | None:
        call = _calls.reduce_scatter(_only(outputs), _only(inputs), opts.reduceOp, *self._place)
        return self._run(opts, call)

    def reduce_scatter_single(self, output: Tensor, tensor: Tensor, opts: Options) -> Work | None:
        return self._run(opts, _calls.reduce_scatter(output, tensor, opts.reduceOp, *self._place))

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Options
    ) -> Work | None:
        pairs = zip(outputs, inputs, strict=True)
        calls = (_calls.reduce_scatter(*pair, opts.reduceOp, *self._place) for pair in pairs)
        return self._run(opts, *calls)

    def gather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Options
    ) -> Work | None:
        output = _only(outputs) if outputs else []
        return self._run(opts, _calls.gather(output, _only(inputs), opts.rootRank, *self._place))

    def gather_single(self, output: Tensor, tensor: Tensor, opts: Options) -> Work | None:
        return self._run(opts, _calls.gather(output, tensor, opts.rootRank, *self._place))

    def scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Options
    ) -> Work | None:
        parts = _only(inputs) if inputs else []
        return self._run(opts, _calls.scatter(_only(outputs), parts, opts.rootRank, *self._place))

    def alltoall(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Options = None
    ) -> Work | None:
        return self._run(opts, _calls.alltoall(outputs, inputs, self._group.size))

    def all_to_all_single(
        self,
        output: Tensor,
        tensor: Tensor,
        output_rows: list[int],
        input_rows: list[int],
        opts: Options = None,
    ) -> Work | None:
        call = _calls.alltoall_single(output, tensor, output_rows, input_rows, self._group.size)
        return self._run(opts, call)

    def barrier(self, opts: Options = None) -> Work | None:
        """As under Gloo, it ends after earlier collectives, whose outputs the queue fills."""
        return self._run(None if self._group.unfinished else opts, _calls.barrier())

    def monitored_barrier(self, opts: Options, wait_all_ranks: bool = False) -> None:
        timeout = opts if isinstance(opts, timedelta) else opts.timeout
        self._group.start([_calls.barrier()]).wait(timeout)

    def _message(
        self, start: Callable[[Tensor, int, int], Work], tensors: list[Tensor], peer: int, tag: int
    ) -> Work:
        try:
            self._admit(tensor := _only(tensors))
            return start(tensor, peer, tag)
        except BaseException:
            self._messages.drop_batch()  # PyTorch will not end it
            raise

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        return self._message(self._messages.send, tensors, peer, tag)

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        return self._message(self._messages.receive, tensors, peer, tag)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        raise NotImplementedError("coll-topo: a receive must name its source; pass src=RANK")
