"""Gives PyTorch the kind of object that its release can take. Both kinds do the same operations."""

from typing import Any

import torch.distributed as dist

from ._backend import Backend
from ._operations import NAME
from ._process_group import ProcessGroup
from ._release import RELEASE
from ._rendezvous import create_group


def _create(terms: Any, _options: object) -> Backend | ProcessGroup:
    group = create_group(terms.store, terms.group_rank, terms.group_size, terms.timeout)
    if RELEASE < (2, 14):  # Python cannot subclass Backend
        return ProcessGroup(group)
    # These two hide a backend's work in a wrapper whose is_completed() is false for ever. So a
    # backend goes bare only where it shares its process group with another.
    if RELEASE < (2, 16) and terms.process_group.name() == "custom":
        return ProcessGroup.around(Backend(group), terms.store)
    return Backend(group)


def register() -> None:
    # CUDA tensors are served only where "cuda:colltopo" asks for it.
    dist.Backend.register_backend(NAME, _create, extended_api=True, devices=["cpu"])
