"""Before 2.16, PyTorch hides a Python backend's work in a wrapper that passes on only wait() and
get_future(). Its is_completed() is false for ever, which would hang a program that polls."""

import contextlib
import functools
import threading
import weakref

import torch
import torch.distributed as dist

_NEEDED = torch.__version__ < "2.16"
_live: "weakref.WeakSet[dist.Work]" = weakref.WeakSet()
_asked = threading.local()


def note_made(work: dist.Work) -> None:
    if _NEEDED:
        _mend_is_completed()
        _live.add(work)


def note_asked_for_future(work: dist.Work) -> None:
    """This is how a wrapper gives away whose it is."""
    if _NEEDED:
        _asked.work = weakref.ref(work)


@functools.cache
def _mend_is_completed() -> None:
    original = dist.Work.is_completed

    def is_completed(wrapper: dist.Work) -> bool:
        if original(wrapper):
            return True
        _asked.work = None
        if _live and type(wrapper) is dist.Work:
            with contextlib.suppress(RuntimeError):  # another backend's work may have no future
                wrapper.get_future()
        work = _asked.work and _asked.work()
        return bool(work and work.is_completed())

    dist.Work.is_completed = is_completed  # type: ignore[method-assign, assignment]
