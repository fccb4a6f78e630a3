"""Starts a group through PyTorch's store."""

import ctypes
from datetime import timedelta

from torch._C._distributed_c10d import PrefixStore, Store

from ._group import Group
from ._library import AllgatherFunction, GroupConfig, last_error, library

ready_groups: list[int] = []  # made without a store, for the backend that PyTorch asks for next


class _Meeting:
    """All-gathers by way of rank 0, so that the store handles O(ranks) requests."""

    def __init__(self, store: Store, rank: int, size: int) -> None:
        # A group that is made again under an old name finds the old keys.
        attempt = store.add(f"colltopo/attempts/{rank}", 1)
        self.store = PrefixStore(f"colltopo/{attempt}", store)
        self.rank, self.size = rank, size
        self.rounds = 0
        self.failure: BaseException | None = None

    def allgather(self, _context: int, mine: int, everyone: int, length: int) -> int:
        try:
            ctypes.memmove(
                everyone, self._exchange(ctypes.string_at(mine, length)), length * self.size
            )
        except BaseException as failure:  # it cannot cross the C library
            self.failure = failure
            return -1
        return 0

    def _exchange(self, mine: bytes) -> bytes:
        self.rounds += 1
        result = f"{self.rounds}/all"
        if self.rank == 0:
            keys = [f"{self.rounds}/{rank}" for rank in range(1, self.size)]
            everyone = b"".join([mine, *(self.store.multi_get(keys) if keys else [])])
            self.store.set(result, everyone)  # type: ignore[arg-type]
            return everyone
        own = f"{self.rounds}/{self.rank}"
        self.store.set(own, mine)  # type: ignore[arg-type]
        everyone = self.store.get(result)
        self.store.delete_key(own)
        if len(everyone) != len(mine) * self.size:
            raise RuntimeError("coll-topo: ranks disagree on the group's size or on the release")
        return everyone

    def close(self) -> None:
        """Takes the group's secret out of the store, whose server may end with rank 0."""
        if self.store.add("finished", 1) == self.size:
            self.store.set("closed", "yes")
        if self.rank == 0:
            self.store.wait(["closed"])
            for number in range(1, self.rounds + 1):
                self.store.delete_key(f"{number}/all")


def create_group(store: Store, rank: int, size: int, timeout: timedelta) -> Group:
    if ready_groups:
        return Group(ready_groups.pop(), timeout)
    deadline = timeout.total_seconds()
    meeting = _Meeting(store, rank, size)
    config = GroupConfig(rank, size, AllgatherFunction(meeting.allgather), deadline=deadline)
    group = ctypes.c_void_p()
    status = library.ct_group_create(ctypes.byref(config), ctypes.byref(group))
    if meeting.failure:
        raise meeting.failure
    error = last_error(status, None) if status else None
    meeting.close()
    if error:
        raise error
    assert group.value
    return Group(group.value, timeout)
