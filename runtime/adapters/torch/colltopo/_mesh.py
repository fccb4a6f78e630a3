"""The launch's shape as a DeviceMesh."""

import math
import os
import re

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

SHAPE_VARIABLE = "COLL_TOPO_SHAPE"
_AXIS = r"(tp|cp|dp|pp)=([1-9][0-9]{0,8})"


def _axes(ranks: int) -> dict[str, int]:
    """The fastest first."""
    text = os.environ.get(SHAPE_VARIABLE) or f"dp={ranks}"
    axes = {name: int(size) for name, size in re.findall(_AXIS, text)}
    if text != ",".join(f"{name}={size}" for name, size in axes.items()):
        raise ValueError(f"coll-topo: {SHAPE_VARIABLE}={text} is not a shape like tp=8,dp=4,pp=2")
    if (needed := math.prod(axes.values())) != ranks:
        raise ValueError(
            f"coll-topo: the launch's shape {text} has {needed} ranks, but the job has {ranks}"
        )
    return axes


def device_mesh(device_type: str | None = None) -> DeviceMesh:
    """The mesh of the shape given to `srun --coll-topo`, with its axes named as there.

    Without a shape it has one axis, "dp". All ranks call this, after init_process_group().
    `device_type` is "cuda" if the default group takes CUDA tensors, and else "cpu".
    """
    axes = _axes(dist.get_world_size())
    if device_type is None:
        has_gpus = "cuda:" in dist.get_backend_config() and torch.cuda.is_available()
        device_type = "cuda" if has_gpus else "cpu"
    names, sizes = zip(*reversed(axes.items()), strict=True)
    return init_device_mesh(device_type, sizes, mesh_dim_names=names)
