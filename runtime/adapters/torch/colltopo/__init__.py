"""The "colltopo" backend of torch.distributed, which importing this package registers."""

from . import _release  # noqa: F401 (first, to explain a PyTorch that the rest cannot import)
from ._library import CollectiveError, library
from ._mesh import device_mesh
from ._registration import register as _register  # PyTorch's entry point

__all__ = ["CollectiveError", "device_mesh"]
__version__: str = library.ct_version().decode()

_register()
