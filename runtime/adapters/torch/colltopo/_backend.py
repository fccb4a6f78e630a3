"""The backend, from its making to its end."""

from datetime import timedelta

from torch._C._distributed_c10d import Backend as TorchBackend
from torch._C._distributed_c10d import Store
from torch.distributed.constants import default_pg_timeout

from ._group import Group
from ._library import CollectiveError
from ._operations import Operations
from ._rendezvous import create_group

NAME = "colltopo"


class Backend(Operations, TorchBackend):
    # Spelled out, since PyTorch 2.15 recurses without end on those that a subclass inherits.
    supports_splitting = supports_shrinking = True
    supports_coalescing = supports_reconfigure = supports_window = _supports_time_estimate = False

    def __init__(self, group: Group, timeout: timedelta) -> None:
        TorchBackend.__init__(self, group.rank, group.size)
        self._attach(group)
        self._options = TorchBackend.Options(NAME, timeout)

    def getBackendName(self) -> str:
        return NAME

    @property
    def options(self) -> TorchBackend.Options:
        return self._options

    def split(self, store: Store, ranks: list[int], opts: TorchBackend.Options) -> "Backend | None":
        if self._group.rank not in ranks:
            return None
        return create_backend(store, ranks.index(self._group.rank), len(ranks), opts._timeout)

    def shrink(
        self,
        ranks_to_exclude: list[int],
        shrink_flags: int = 0,
        opts_override: TorchBackend.Options | None = None,
    ) -> "Backend":
        smaller = self._group.shrink()
        expected = self._group.size - len(ranks_to_exclude)
        if smaller.size != expected:
            smaller.close()
            raise CollectiveError(
                f"coll-topo: {smaller.size} ranks survive, but excluding {ranks_to_exclude} "
                f"leaves {expected}"
            )
        return Backend(smaller, self._options._timeout)

    def abort(self) -> None:
        self._group.abort("its process group was aborted")
        self._group.close()

    def shutdown(self) -> None:
        if self._messages.is_receiving():
            self._group.abort("its process group was destroyed with a receive pending")
        self._group.close()


def create_backend(store: Store, rank: int, size: int, timeout: timedelta) -> Backend:
    # A late rank is no failure unless the user chose a limit.
    deadline = 0.0 if timeout == default_pg_timeout else timeout.total_seconds()
    return Backend(Group(create_group(store, rank, size, deadline)), timeout)
