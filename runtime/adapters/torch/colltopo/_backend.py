"""The operations as one of a process group's backends, from PyTorch 2.14 on."""

import torch
from torch._C._distributed_c10d import Backend as TorchBackend
from torch._C._distributed_c10d import Store

from . import _calls
from ._group import Group
from ._library import CollectiveError
from ._operations import NAME, Operations
from ._rendezvous import create_group


class Backend(Operations, TorchBackend):
    # Spelled out, since PyTorch 2.15 recurses without end on those that a subclass inherits.
    supports_splitting = supports_shrinking = True
    supports_reconfigure = supports_window = _supports_time_estimate = False

    def __init__(self, group: Group) -> None:
        TorchBackend.__init__(self, group.rank, group.size)
        self._attach(group)
        self._options = TorchBackend.Options(NAME, group.timeout)

    @property
    def options(self) -> "TorchBackend.Options":
        return self._options

    def eager_connect_single_device(self, device: torch.device | None) -> None:
        if device and device.type == "cuda":
            self._group.run(_calls.barrier(torch.empty(0, device=device)))

    def split(
        self, store: Store, ranks: list[int], opts: "TorchBackend.Options"
    ) -> "Backend | None":
        if self._group.rank not in ranks:
            return None
        rank = ranks.index(self._group.rank)
        return Backend(create_group(store, rank, len(ranks), opts._timeout))

    def shrink(
        self,
        ranks_to_exclude: list[int],
        shrink_flags: int = 0,
        opts_override: "TorchBackend.Options | None" = None,
    ) -> "Backend":
        smaller = self._group.shrink()
        expected = self._group.size - len(ranks_to_exclude)
        if smaller.size != expected:
            smaller.close()
            raise CollectiveError(
                f"coll-topo: {smaller.size} ranks survive, but excluding {ranks_to_exclude} "
                f"leaves {expected}"
            )
        return Backend(smaller)
