"""A default process group that goes on without the ranks that it loses, at any moment.

It is for ranks that `srun --coll-topo` or `coll-topo run` started. They need no store, whose server
would be a rank that must not die. So groups come from split(), and not from dist.new_group().
"""

import contextlib
import ctypes
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import HashStore

from ._library import last_error, library
from ._rendezvous import ready_groups

__all__ = ["init_process_group", "shrink", "split"]

_ERROR_PEER = 3

_default: tuple[object, ctypes.c_void_p] | None = None
_parts: list[dist.ProcessGroup] = []


def _make(function: Callable[..., int], parent: ctypes.c_void_p, *numbers: int) -> ctypes.c_void_p:
    made = ctypes.c_void_p()
    if status := function(parent, *numbers, ctypes.byref(made)):
        raise last_error(status, parent.value)
    return made


def _become_default(handle: ctypes.c_void_p) -> None:
    global _default
    assert handle.value
    store = HashStore()
    store.set_timeout(timedelta(seconds=1))  # no other rank writes to it
    ready_groups.append(handle.value)
    rank, size = library.ct_group_rank(handle), library.ct_group_size(handle)
    dist.init_process_group("colltopo", store=store, rank=rank, world_size=size)
    _default = dist.group.WORLD, handle


def _handle() -> ctypes.c_void_p:
    if not _default or _default[0] is not dist.group.WORLD:
        raise ValueError("coll-topo: the default group is not from elastic.init_process_group()")
    return _default[1]


def init_process_group() -> None:
    """Makes the default group, of the ranks that live to join it."""
    if dist.is_initialized():
        raise ValueError("coll-topo: there is a default process group already")
    handle = ctypes.c_void_p()
    status = library.ct_group_join(ctypes.byref(handle))
    if status == _ERROR_PEER:
        handle = _make(library.ct_group_shrink, handle)
    elif status:
        raise last_error(status, None)
    _become_default(handle)


def split(color: int) -> dist.ProcessGroup:
    """Collective. Returns a group of the ranks that give the same `color`, from 0 up."""
    parent = _handle()
    if not 0 <= color < 1 << 31:
        raise ValueError(f"coll-topo: the color {color} is negative or too large")
    colors = [torch.tensor([0]) for _ in range(dist.get_world_size())]
    dist.all_gather(colors, torch.tensor([color]))
    handle = _make(library.ct_group_split, parent, color, 0)
    assert handle.value
    ready_groups.append(handle.value)
    ranks = [rank for rank, other in enumerate(colors) if other == color]
    group = dist.new_group(ranks, use_local_synchronization=True)
    assert isinstance(group, dist.ProcessGroup)
    _parts.append(group)
    return group


def shrink() -> None:
    """After an error in any group: replaces them all with a default group of the survivors.

    Ranks are renumbered. One that the others go on without gets a CollectiveError.
    """
    broken = _handle()
    # Other ranks may still be waiting for this one, in any of the groups.
    library.ct_group_abort(broken, b"one of its groups has failed")
    while _parts:
        with contextlib.suppress(ValueError):  # the program has destroyed it
            dist.destroy_process_group(_parts.pop())
    survivors = _make(library.ct_group_shrink, broken)
    dist.destroy_process_group()
    _become_default(survivors)
