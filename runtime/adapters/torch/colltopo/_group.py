"""Runs calls on one of the runtime's groups."""

import atexit
import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence

import torch

from ._calls import Call
from ._library import CUDA_MEMORY, CollectiveError, Options, last_error, library
from ._tensors import distribute
from ._work import StreamWork, Work, WorkQueue

COLLECTIVES = "collectives"
EXIT_PATIENCE = 30  # seconds

_open_groups: set["Group"] = set()


def _deliver(call: Call) -> None:
    if call.target is not None and call.target is not call.outputs[0]:
        distribute(call.target, call.outputs)


def _outputs(calls: Sequence[Call]) -> list[torch.Tensor]:
    return [output for call in calls for output in call.outputs]


def _accelerator(calls: Sequence[Call]) -> torch.device | None:
    tensors = (data for call in calls for data in (call.source, call.target) if data is not None)
    return next((tensor.device for tensor in tensors if not tensor.is_cpu), None)


class Group:
    def __init__(self, handle: int) -> None:
        self._handle: int | None = handle
        self.rank: int = library.ct_group_rank(handle)
        self.size: int = library.ct_group_size(handle)
        self.unfinished: set[Work] = set()
        self._queues: dict[Hashable, WorkQueue] = {}
        self._lock = threading.RLock()
        self._callers: list[None] = []  # a count that needs no lock
        _open_groups.add(self)

    @property
    def handle(self) -> int:
        if self._handle is None:
            raise CollectiveError("coll-topo: the process group has been destroyed")
        return self._handle

    def _invoke(self, call: Call, options: Options | None) -> None:
        self._callers.append(None)
        try:
            handle = self.handle
            status = call.function(handle, *call.arguments, options and ctypes.byref(options))
            if status:
                raise last_error(status, handle)
        finally:
            self._callers.pop()

    def run(self, call: Call) -> None:
        """Returns when the call is complete, or for CUDA tensors when it is on the stream."""
        data = call.source if call.source is not None else call.target
        if data is None or data.is_cpu:
            self._invoke(call, None if call.scale is None else Options(scale=call.scale))
        elif data.is_cuda:
            with torch.cuda.device(data.device):
                stream = torch.cuda.current_stream().cuda_stream
                self._invoke(call, Options(None, call.scale or 0, CUDA_MEMORY, stream))
        else:
            raise ValueError(f"coll-topo: tensors on {data.device} are not supported")
        _deliver(call)

    def finished(self, calls: Sequence[Call]) -> Work:
        """The work for calls that run() has returned from."""
        if device := _accelerator(calls):
            return StreamWork(_outputs(calls), device)
        work = Work(_outputs(calls))
        work.complete()
        return work

    def start(self, calls: list[Call], queue: Hashable = COLLECTIVES) -> Work:
        """Calls that share a queue are completed in order."""
        if _accelerator(calls):
            for call in calls:
                self.run(call)
            return self.finished(calls)
        work = Work(_outputs(calls))
        with self._lock:
            requests = self._submit(calls)
            self.unfinished.add(work)
            self.queue(queue).add(lambda: self.settle(work, lambda: self._finish(calls, requests)))
        return work

    def _submit(self, calls: list[Call]) -> list[int | None]:
        requests: list[int | None] = []
        try:
            for call in calls:
                request = ctypes.c_void_p()
                self._invoke(call, Options(ctypes.pointer(request), call.scale or 0))
                requests.append(request.value)
        except BaseException:
            for started in requests:  # they still use their tensors
                library.ct_wait(started)
            raise
        return requests

    def _finish(self, calls: list[Call], requests: list[int | None]) -> None:
        failures = [status for status in map(library.ct_wait, requests) if status]
        if failures:
            raise last_error(failures[-1], self._handle)
        for call in calls:
            _deliver(call)

    def queue(self, name: Hashable) -> WorkQueue:
        with self._lock:
            if name not in self._queues:
                self._queues[name] = WorkQueue()
            return self._queues[name]

    def settle(self, work: Work, job: Callable[[], None]) -> None:
        error = None
        try:
            job()
        except Exception as failure:
            error = failure
        self.unfinished.discard(work)
        work.complete(error)

    def is_in_callback(self) -> bool:
        """A future's callback runs on the queue, and so cannot wait for the queue."""
        queue = self._queues.get(COLLECTIVES)
        return queue is not None and queue.thread is threading.current_thread()

    def shrink(self) -> "Group":
        smaller = ctypes.c_void_p()
        status = library.ct_group_shrink(self.handle, ctypes.byref(smaller))
        if status or not smaller.value:
            raise last_error(status, self._handle)
        return Group(smaller.value)

    def abort(self, reason: str) -> None:
        with self._lock:
            library.ct_group_abort(self._handle, reason.encode())

    def close(self) -> None:
        """Waits for all that has been started, and for threads that are inside a call."""
        while True:
            with self._lock:
                if not self._queues:
                    handle, self._handle = self._handle, None
                    break
                queue = self._queues.pop(next(iter(self._queues)))
            queue.close()
        while self._callers:
            time.sleep(0.001)
        _open_groups.discard(self)
        library.ct_group_destroy(handle)


@atexit.register
def _close_all() -> None:
    """No thread of ours may come back into PyTorch while the interpreter is being taken apart."""
    crashed = hasattr(sys, "last_value")
    limit = time.monotonic() + (0 if crashed else EXIT_PATIENCE)
    for group in list(_open_groups):
        # Other ranks may be waiting for what this one started; not so for a receive.
        while time.monotonic() < limit and any(w.source < 0 for w in list(group.unfinished)):
            time.sleep(0.01)
        if group.unfinished:
            group.abort("its program ended with operations pending")
        group.close()


os.register_at_fork(after_in_child=_open_groups.clear)
