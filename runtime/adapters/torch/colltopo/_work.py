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


class Work(dist.Work):
    def __init__(self, outputs: list[Tensor], source: int = -1) -> None:
        super().__init__()
        self.source = source
        # How long a wait may take if it names no time, and what then ends the operation.
        self.limit: tuple[timedelta, Callable[[], str]] | None = None
        self._outputs = outputs
        self._keeper: set[Work] | None = None
        self._error: Exception | None = None
        self._done = threading.Event()
        self._lock = threading.Lock()
        self._signal: Future[None] | None = None
        self._future: Future[list[Tensor]] | None = None

    def stay_until_claimed(self, keeper: "set[Work]") -> None:
        self._keeper = keeper
        keeper.add(self)

    def _claim(self) -> None:
        if self._keeper is not None:
            self._keeper.discard(self)

    def complete(self, error: Exception | None = None) -> None:
        with self._lock:
            self._error = error
            self._done.set()
            signal = self._signal
        if signal is not None:
            signal.set_result(None)

    def wait(self, timeout: timedelta | None = None) -> bool:
        patience = timeout or (self.limit and self.limit[0])
        seconds = min(patience.total_seconds(), threading.TIMEOUT_MAX) if patience else None
        if not self._done.wait(seconds):
            if self.limit and not timeout:
                culprit = self.source if self.source >= 0 else None
                raise CollectiveError(f"coll-topo: {self.limit[1]()}", culprit)
            raise CollectiveError(f"coll-topo: the operation is still running after {timeout}")
        self._claim()
        if self._error:
            raise self._error
        return True

    def is_completed(self) -> bool:
        if done := self._done.is_set():
            self._claim()
        return done

    def is_success(self) -> bool:
        return self.exception() is None

    def exception(self) -> Exception | None:
        return self._error

    def source_rank(self) -> int:
        return self.source

    _source_rank = source_rank

    def _new_signal(self) -> Future[None]:
        return Future()

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def get_future(self) -> Future[list[Tensor]]:
        self._claim()
        with self._lock:
            if self._future is None:
                self._signal = self._new_signal()
                # Only an exception out of a callback is an error to C++ code such as DDP's.
                self._future = self._signal.then(lambda _: self.result())
                if self._done.is_set():
                    self._signal.set_result(None)
            return self._future


class StreamWork(Work):
    """An operation on a CUDA stream of its own.

    A stream runs on after a failure, so waiting holds the host until the outcome is known.
    """

    def __init__(self, outputs: list[Tensor], stream: torch.cuda.Stream) -> None:
        super().__init__(outputs)
        self._device = stream.device
        self._event = stream.record_event()

    def wait(self, timeout: timedelta | None = None) -> bool:
        super().wait(timeout)
        torch.cuda.current_stream(self._device).wait_event(self._event)
        return True

    def _new_signal(self) -> Future[None]:
        return Future(devices=[self._device])


class JointWork(Work):
    """Several operations as one."""

    def __init__(self, works: list[Work]) -> None:
        super().__init__([output for work in works for output in work._outputs])
        self._works = works
        self.complete()

    def wait(self, timeout: timedelta | None = None) -> bool:
        return all(work.wait(timeout) for work in self._works)

    def is_completed(self) -> bool:
        return all(work.is_completed() for work in self._works)

    def exception(self) -> Exception | None:
        return next(filter(None, (work.exception() for work in self._works)), None)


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
