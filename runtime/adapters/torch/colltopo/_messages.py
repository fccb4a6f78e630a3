"""Send and receive with tags, over the runtime's messages, which match only by order.

Each tensor follows an envelope. One that comes before its receive is kept aside.
"""

import threading
from dataclasses import dataclass, field
from typing import TypeVar

import torch
from torch import Tensor

from . import _calls
from ._group import Group
from ._library import CollectiveError
from ._tensors import distribute
from ._work import JointWork, Work

_DTYPES = sorted({v for v in vars(torch).values() if isinstance(v, torch.dtype)}, key=str)


@dataclass(eq=False)
class _Message:
    tag: int
    tensor: Tensor


@dataclass(eq=False)
class _Receive(_Message):
    work: Work


@dataclass
class _Inbox:
    """What concerns one sender. Only its queue takes out a posted receive."""

    posted: list[_Receive] = field(default_factory=list)
    early: list[_Message] = field(default_factory=list)


@dataclass
class _Batch:
    """What comes between PyTorch's start and end of coalescing."""

    works: list[Work] = field(default_factory=list)
    on_gpu: list[_calls.Call] = field(default_factory=list)


_Entry = TypeVar("_Entry", bound=_Message)


def _take(entries: list[_Entry], tag: int) -> _Entry | None:
    first = next((entry for entry in entries if entry.tag == tag), None)
    if first:
        entries.remove(first)
    return first


class Messages:
    def __init__(self, group: Group) -> None:
        self._group = group
        self._inboxes: dict[int, _Inbox] = {}
        self._lock = threading.Lock()
        self._batch: _Batch | None = None

    def _check(self, peer: int) -> None:
        if not 0 <= peer < self._group.size:
            raise ValueError(f"coll-topo: no rank {peer} in a group of {self._group.size}")

    def start_batch(self) -> None:
        self._batch = _Batch()

    def drop_batch(self) -> None:
        self._batch = None

    def join_batch(self, work: Work) -> Work:
        if self._batch:
            self._batch.works.append(work)
        return work

    def end_batch(self) -> Work:
        batch, self._batch = self._batch or _Batch(), None
        if batch.on_gpu:
            work = self._group.start([_calls.batch(batch.on_gpu)], "batches")
            batch.works.append(self._limited(work, "a batch of messages"))
        return JointWork(batch.works)

    def _limited(self, work: Work, what: str) -> Work:
        """The runtime's deadline is for collectives, so messages get the timeout here."""
        group = self._group

        def give_up() -> str:
            group.abort(reason := f"{what} took longer than the timeout of {group.timeout}")
            return reason

        work.limit = (group.timeout, give_up)
        return work

    def _start_on_gpu(self, call: _calls.Call, queue: tuple[str, int]) -> Work:
        """Each peer and direction has a stream, so that no message is behind one that waits."""
        if not self._batch:
            return self._group.start([call], queue)
        self._batch.on_gpu.append(call)
        return self._group.finished([])  # PyTorch waits for the batch instead

    def send(self, tensor: Tensor, peer: int, tag: int) -> Work:
        self._check(peer)
        call = _calls.send(tensor, peer)
        if tensor.is_cpu:
            fields = [tag, _DTYPES.index(tensor.dtype), tensor.numel()]
            envelope = torch.tensor(fields, dtype=torch.int64, device="cpu")
            calls = [_calls.send(envelope, peer)._replace(outputs=[]), call]
            work = self._group.start(calls, ("to", peer))
        else:
            work = self._start_on_gpu(call, ("to", peer))
        return self.join_batch(self._limited(work, f"a send to rank {peer}"))

    def receive(self, tensor: Tensor, peer: int, tag: int) -> Work:
        self._check(peer)
        if tensor.is_cpu:
            work = self._match(tensor, peer, tag)
        else:  # the host cannot match what a stream orders
            work = self._start_on_gpu(_calls.receive(tensor, peer), ("from", peer))
        work.source = peer
        return self.join_batch(self._limited(work, f"a receive from rank {peer}"))

    def _match(self, tensor: Tensor, peer: int, tag: int) -> Work:
        receive = _Receive(tag, tensor, Work([tensor], peer))
        self._group.unfinished.add(receive.work)
        with self._lock:
            inbox = self._inboxes.setdefault(peer, _Inbox())
            early = _take(inbox.early, tag)
            if not early:
                inbox.posted.append(receive)
        if early:
            self._hand_over(early, receive)
        else:
            self._group.queue(("from", peer)).add(lambda: self._serve(peer, inbox))
        return receive.work

    def is_receiving(self) -> bool:
        return any(work.source >= 0 for work in list(self._group.unfinished))

    def _hand_over(self, message: _Message, receive: _Receive) -> None:
        def copy() -> None:
            sent, wanted = message.tensor, receive.tensor
            if (sent.dtype, sent.numel()) != (wanted.dtype, wanted.numel()):
                raise CollectiveError(
                    f"coll-topo: rank {receive.work.source} sent {sent.numel()} x {sent.dtype}, "
                    f"but rank {self._group.rank} expects {wanted.numel()} x {wanted.dtype}"
                )
            distribute(sent, [wanted])

        self._group.settle(receive.work, copy)

    def _read_message(self, peer: int, inbox: _Inbox) -> None:
        envelope = torch.empty(3, dtype=torch.int64, device="cpu")
        self._group.run(_calls.receive(envelope, peer))
        tag, dtype_number, count = envelope.tolist()
        dtype = _DTYPES[dtype_number]
        with self._lock:
            receive = next((posted for posted in inbox.posted if posted.tag == tag), None)
        fits = receive and (receive.tensor.dtype, receive.tensor.numel()) == (dtype, count)
        tensor = receive.tensor if receive and fits else torch.empty(count, dtype=dtype)
        self._group.run(_calls.receive(tensor, peer))
        with self._lock:
            receive = _take(inbox.posted, tag)
            if not receive:
                inbox.early.append(_Message(tag, tensor))
        if receive and fits:
            self._group.settle(receive.work, lambda: None)
        elif receive:
            self._hand_over(_Message(tag, tensor), receive)

    def _serve(self, peer: int, inbox: _Inbox) -> None:
        try:
            while inbox.posted:
                self._read_message(peer, inbox)
        except Exception as error:
            with self._lock:
                failed, inbox.posted = inbox.posted, []
            for receive in failed:
                self._group.unfinished.discard(receive.work)
                receive.work.complete(error)
