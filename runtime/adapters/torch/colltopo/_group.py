"""Runs calls on one of the runtime's groups."""

import atexit
import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from datetime import timedelta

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
    for part in call.parts:
        _deliver(part)


def _outputs(calls: Sequence[Call]) -> list[torch.Tensor]:
    return [output for call in calls for output in call.outputs]


def _gpu_of(calls: Sequence[Call]) -> torch.device | None:
    for call in calls:
        if (tensor := call.tensor) is not None and not tensor.is_cpu:
            if not tensor.is_cuda:
                raise ValueError(f"coll-topo: tensors on {tensor.device} are not supported")
            return tensor.device
    return None


class Group:
    def __init__(self, handle: int, timeout: timedelta) -> None:
        self.timeout = timeout
        self._handle: int | None = handle
        self.rank: int = library.ct_group_rank(handle)
        self.size: int = library.ct_group_size(handle)
        self.unfinished: set[Work] = set()
        self.unclaimed: set[Work] = set()
        self._streams: dict[Hashable, torch.cuda.Stream] = {}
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
        """Returns when the call is complete."""
        if gpu := _gpu_of([call]):
            with torch.cuda.device(gpu):
                self._await(self._launch([call]))
        else:
            self._invoke(call, None if call.scale is None else Options(scale=call.scale))
            _deliver(call)

    def finished(self, calls: Sequence[Call]) -> Work:
        """The work for calls that run() has returned from."""
        gpu, outputs = _gpu_of(calls), _outputs(calls)
        work = StreamWork(outputs, torch.cuda.current_stream(gpu)) if gpu else Work(outputs)
        work.complete()
        return work

    def start(self, calls: list[Call], queue: Hashable = COLLECTIVES) -> Work:
        """Calls that share a queue are completed in order."""
        if gpu := _gpu_of(calls):
            with torch.cuda.device(gpu):
                return self._start_on_gpu(calls, queue)
        work = Work(_outputs(calls))
        with self._lock:
            requests = self._submit(calls)
            self._follow(work, queue, lambda: self._finish(calls, requests))
        return work

    def _start_on_gpu(self, calls: list[Call], queue: Hashable) -> Work:
        """Each queue has a stream of its own, so that the program's goes on computing."""
        with self._lock:
            if queue not in self._streams:
                self._streams[queue] = torch.cuda.Stream(priority=-1)  # type: ignore[no-untyped-call]
            stream = self._streams[queue]
            stream.wait_stream(torch.cuda.current_stream())
            for call in (part for whole in calls for part in whole.parts or [whole]):
                for tensor in call.source, call.target, *call.outputs:
                    if tensor is not None and not tensor.is_sparse:
                        tensor.record_stream(stream)
            with torch.cuda.stream(stream):
                requests = self._launch(calls)
            work = StreamWork(_outputs(calls), stream)
            if requests:
                self._follow(work, queue, lambda: self._await(requests))
            else:
                work.complete()
        return work

    def _launch(self, calls: list[Call]) -> list[int | None]:
        """Puts calls on the current stream. Those that a graph captures have no requests."""
        stream = torch.cuda.current_stream().cuda_stream
        requests = []
        if torch.cuda.is_current_stream_capturing():
            for call in calls:
                self._invoke(call, Options(None, call.scale or 0, CUDA_MEMORY, stream))
        else:
            requests = self._submit(calls, CUDA_MEMORY, stream)
        for call in calls:
            _deliver(call)
        return requests

    def _submit(self, calls: list[Call], memory: int = 0, stream: int = 0) -> list[int | None]:
        requests: list[int | None] = []
        try:
            for call in calls:
                request = ctypes.c_void_p()
                options = Options(ctypes.pointer(request), call.scale or 0, memory, stream)
                self._invoke(call, options)
                requests.append(request.value)
        except BaseException:
            for started in requests:  # they still use their tensors
                library.ct_wait(started)
            raise
        return requests

    def _follow(self, work: Work, queue: Hashable, job: Callable[[], None]) -> None:
        self.unfinished.add(work)
        self.queue(queue).add(lambda: self.settle(work, job))

    def _await(self, requests: list[int | None]) -> None:
        self._callers.append(None)
        try:
            if failures := [status for status in map(library.ct_wait, requests) if status]:
                raise last_error(failures[-1], self._handle)
        finally:
            self._callers.pop()

    def _finish(self, calls: list[Call], requests: list[int | None]) -> None:
        self._await(requests)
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
        return Group(smaller.value, self.timeout)

    def set_timeout(self, timeout: timedelta) -> None:
        if status := library.ct_group_set_deadline(self.handle, timeout.total_seconds()):
            raise last_error(status, None)
        self.timeout = timeout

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
        self.unclaimed.clear()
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
