"""Operations in flight."""

import queue
import threading
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor
from torch.futures import Future

from ._library import CollectiveError
from ._older import note_asked_for_future, note_made


class Work(dist.Work):
    def __init__(self, outputs: list[Tensor], source: int = -1) -> None:
        super().__init__()
        self.source = source
        self._outputs = outputs
        self._error: Exception | None = None
        self._done = threading.Event()
        self._lock = threading.Lock()
        self._signal: Future[None] | None = None
        self._future: Future[list[Tensor]] | None = None
        note_made(self)

    def complete(self, error: Exception | None = None) -> None:
        with self._lock:
            self._error = error
            self._done.set()
            signal = self._signal
        if signal is not None:
            signal.set_result(None)

    def wait(self, timeout: timedelta | None = None) -> bool:
        if not self._done.wait(timeout.total_seconds() if timeout else None):
            raise CollectiveError(f"coll-topo: the operation is still running after {timeout}")
        if self._error:
            raise self._error
        return True

    def is_completed(self) -> bool:
        return self._done.is_set()

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> Exception | None:
        return self._error

    def source_rank(self) -> int:
        return self.source

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def get_future(self) -> Future[list[Tensor]]:
        note_asked_for_future(self)
        with self._lock:
            if self._future is None:
                self._signal = Future()
                # Only an exception out of a callback is an error to C++ code such as DDP's.
                self._future = self._signal.then(lambda _: self.result())
                if self._done.is_set():
                    self._signal.set_result(None)
            return self._future


class StreamWork(Work):
    """An operation that is queued on a CUDA stream. Waiting orders the current stream after it."""

    def __init__(self, outputs: list[Tensor], device: torch.device) -> None:
        super().__init__(outputs)
        self._device = device
        self._event = torch.cuda.current_stream(device).record_event()

    def wait(self, timeout: timedelta | None = None) -> bool:
        torch.cuda.current_stream(self._device).wait_event(self._event)
        return True

    def is_completed(self) -> bool:
        return bool(self._event.query())

    def get_future(self) -> Future[list[Tensor]]:
        note_asked_for_future(self)
        future: Future[list[Tensor]] = Future(devices=[self._device])
        future.set_result(self.result())
        return future


class WorkQueue:
    """Runs jobs in order on a thread that, unlike an executor's, never holds up the exit."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._serve, name="colltopo", daemon=True)
        self.thread.start()

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # it holds tensors

    def add(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)

    def close(self) -> None:
        self._jobs.put(None)
        if self.thread is not threading.current_thread():
            self.thread.join()
