"""The "colltopo" backend of torch.distributed, which importing this package registers."""

import torch.distributed as dist

from ._backend import create_backend
from ._library import CollectiveError, library

__all__ = ["CollectiveError"]
__version__: str = library.ct_version().decode()


def _register() -> None:
    """Also the entry point through which PyTorch finds the backend without an import."""
    # CUDA tensors are served only where "cuda:colltopo" asks for it.
    dist.Backend.register_backend("colltopo", create_backend, devices=["cpu"])


_register()
